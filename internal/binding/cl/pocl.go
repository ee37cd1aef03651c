package cl

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/cache"
)

// ErrPoCL is among the problems of [Devices] if PoCL is installed, and would fail or abort at its first kernel.
var ErrPoCL = errors.New("PoCL cannot compile")

// poclFolder is where PoCL compiles, or "". PoCL does not check its files and crashes on a damaged one, so each process gives it
// a new folder. What is worth keeping goes into our own cache, which has checksums.
var poclFolder string

func isPoCL(library string) bool { return strings.HasPrefix(filepath.Base(library), "libpocl") }

// preparePoCL comes before the library's first call, since PoCL is set up only by its environment. It fails if there is no
// linker, or no folder to compile in.
func preparePoCL(library uintptr) error {
	useLinkerBeside(library)
	if err := findLinker(systemTools); err != nil {
		return err
	}
	// It would compile each kernel a second time at its first launch, for a work-group size that ours already state.
	if _, set := os.LookupEnv("POCL_WORK_GROUP_SPECIALIZATION"); !set {
		_ = os.Setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
	}
	parent := os.Getenv("POCL_CACHE_DIR")
	var err error
	if parent == "" || cache.HoldsCode(parent) != nil {
		parent, err = cache.ForCode("pocl")
	}
	if err == nil && poclFolder == "" {
		poclFolder, err = cache.ForThisProcess(parent)
	}
	if err != nil {
		return err
	}
	return os.Setenv("POCL_CACHE_DIR", poclFolder)
}

// restorePoCLFiles gives PoCL the files that it made when it last built a user's program. If there are none, the function that it
// returns keeps those that PoCL has made by then. PoCL names the files by a hash of all that it compiles, so stale ones do no harm.
func restorePoCLFiles(entry cacheEntry) (keep func()) {
	stored := entry.load()
	if files, err := zip.NewReader(bytes.NewReader(stored), int64(len(stored))); err == nil {
		_ = os.CopyFS(poclFolder, files) // it stops if the process has built the program before
		return func() {}
	}
	before := poclPrograms()
	return func() {
		var archive bytes.Buffer
		files := zip.NewWriter(&archive)
		for _, program := range poclPrograms() {
			if !slices.Contains(before, program) && addFolder(files, program) != nil {
				return
			}
		}
		if files.Close() == nil {
			entry.store(archive.Bytes())
		}
	}
}

// poclPrograms lists the folders of programs, which lie two levels down.
func poclPrograms() []string {
	programs, _ := fs.Glob(os.DirFS(poclFolder), "*/*")
	return programs
}

func addFolder(archive *zip.Writer, folder string) error {
	root := os.DirFS(poclFolder)
	return fs.WalkDir(root, folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, path)
		if err != nil {
			return err
		}
		file, err := archive.Create(path)
		if err == nil {
			_, err = file.Write(data)
		}
		return err
	})
}

// restoreVariable returns a function that puts a variable of the environment back.
func restoreVariable(name string) func() {
	value, isSet := os.LookupEnv(name)
	if !isSet {
		return func() { _ = os.Unsetenv(name) }
	}
	return func() { _ = os.Setenv(name, value) }
}
