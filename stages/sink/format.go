package sink

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer/internal/output/arrays"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
)

// Format is a kind of file, named by its extension.
type Format string

// The formats.
const (
	// NPY is NumPy's format for one array.
	NPY = Format(arrays.NPY)
	// Safetensors files hold one tensor, named "frames", or a model's outputs by their names.
	Safetensors = Format(arrays.Safetensors)
	// PNG is a contact sheet of up to 64 evenly spaced frames.
	PNG = Format(arrays.PNG)
	// JPEG is a picture file for each frame.
	JPEG Format = "jpg"
	// PNGFrames is a PNG file for each frame.
	PNGFrames Format = "png-frames"
	// Raw is the elements alone, with no header.
	Raw = Format(arrays.Raw)
	// JSONL has a line of JSON for each frame.
	JSONL Format = "jsonl"
)

var errBF16InNPY = errors.New("an .npy file cannot hold bf16: write .safetensors")

// formatOf returns the format that a path's extension names, which may be no known format.
func formatOf(path string) Format {
	return Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))).usualSpelling()
}

func (f Format) usualSpelling() Format {
	if f == "jpeg" {
		return JPEG
	}
	return f
}

func (f Format) hasFileForEachFrame() bool { return f == JPEG || f == PNGFrames }

// checkStream fails if the format needs to seek, and the path is a stream.
func (f Format) checkStream(path string) error {
	if (f == NPY || f == Safetensors) && atomicfile.IsStream(path) {
		return fmt.Errorf("%s cannot go to a pipe, since its header is written last: use the format raw", f)
	}
	return nil
}

func extensionError(path, extensions string) error {
	return fmt.Errorf("output %q: want a name that ends in %s, a folder that ends in /, or -", path, extensions)
}
