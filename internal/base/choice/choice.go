// Package choice checks options that take one of a few words.
package choice

import (
	"fmt"
	"slices"
)

// Check accepts one of the allowed words, or the empty one that stands for the default.
func Check[T ~string](option string, word T, allowed ...T) error {
	if word == "" || slices.Contains(allowed, word) {
		return nil
	}
	return fmt.Errorf("unknown %s %q: want one of %v", option, word, allowed)
}
