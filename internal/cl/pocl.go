package cl

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer/internal/cache"
)

// ErrPoCL is among the problems of [Devices] if PoCL is installed, and would fail or abort at its first kernel.
var ErrPoCL = errors.New("PoCL cannot compile")

func isPoCL(library string) bool { return strings.HasPrefix(filepath.Base(library), "libpocl") }

// preparePoCL comes before any driver is loaded, since PoCL is set up only by its environment. It fails if there is no
// folder to compile in.
func preparePoCL() error {
	// It would compile each kernel a second time at its first launch, for a work-group size that ours already state.
	if _, set := os.LookupEnv("POCL_WORK_GROUP_SPECIALIZATION"); !set {
		_ = os.Setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
	}
	if folder := os.Getenv("POCL_CACHE_DIR"); folder != "" && cache.HoldsCode(folder) == nil {
		return nil
	}
	folder, err := cache.ForCode("pocl")
	if err != nil {
		return err
	}
	return os.Setenv("POCL_CACHE_DIR", folder)
}
