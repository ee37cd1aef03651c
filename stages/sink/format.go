package sink

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Format is a kind of file, named by its extension.
type Format string

// The formats.
const (
	NPY Format = "npy"
	// Safetensors files hold one tensor, named "frames", or a model's outputs by their names.
	Safetensors Format = "safetensors"
	// PNG is a contact sheet of up to 64 evenly spaced frames.
	PNG Format = "png"
	// Raw is the elements alone.
	Raw Format = "raw"
	// JSONL has a line for each frame.
	JSONL Format = "jsonl"
)

func formatOf(path string) Format {
	return Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
}

func (f Format) checkStream(path string) error {
	if isStream(path) && (f == NPY || f == Safetensors) {
		return fmt.Errorf("%s cannot go to a pipe, since its header is written last: use the format raw", f)
	}
	return nil
}
