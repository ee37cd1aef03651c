// Package choice checks options that take one of a few words.
package choice

import (
	"fmt"
	"slices"
)

// Check fails unless the word is one of the allowed words, or is empty, which stands for the default.
func Check[T ~string](option string, word T, allowed ...T) error {
	if word == "" || slices.Contains(allowed, word) {
		return nil
	}
	return fmt.Errorf("unknown %s %q: want one of %v", option, word, allowed)
}
