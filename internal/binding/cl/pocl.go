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

// ErrPoCL is among the errors of [Devices] if PoCL is installed, but would fail or abort at its first kernel.
var ErrPoCL = errors.New("PoCL cannot compile")

// poclFolder is the folder where PoCL compiles, or "" if PoCL is not loaded. PoCL does not check its cached files, and
// crashes on a damaged file, so each process gives it a new folder. Programs that are worth keeping go into our own
// cache, which has checksums.
var poclFolder string

func isPoCL(library string) bool { return strings.HasPrefix(filepath.Base(library), "libpocl") }

// preparePoCL sets the environment variables that configure PoCL, and so must run before the first call into the
// library. It fails if there is no linker, or no folder to compile in.
func preparePoCL(library uintptr) error {
	useBundledLinker(library)
	if err := findLinker(systemTools); err != nil {
		return err
	}
	// PoCL would compile each kernel again at its first launch, for a work-group size that our kernels already declare.
	if _, set := os.LookupEnv("POCL_WORK_GROUP_SPECIALIZATION"); !set {
		_ = os.Setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
	}
	parent, err := poclParentFolder()
	if err != nil {
		return err
	}
	if poclFolder == "" {
		if poclFolder, err = cache.ForThisProcess(parent); err != nil {
			return err
		}
	}
	return os.Setenv("POCL_CACHE_DIR", poclFolder)
}

// poclParentFolder returns the user's POCL_CACHE_DIR if code can be run from it, or else a folder in our cache.
func poclParentFolder() (string, error) {
	if chosen := os.Getenv("POCL_CACHE_DIR"); chosen != "" && cache.CheckExecutable(chosen) == nil {
		return chosen, nil
	}
	return cache.ForCode("pocl")
}

// restorePoCLFiles unpacks the files that PoCL wrote when it last built a user's program. If the cache entry has no
// files, the returned function saves the programs that PoCL has built since this call. PoCL names its files by a hash
// of everything that it compiles, so stale files do no harm.
func restorePoCLFiles(entry cacheEntry) (save func()) {
	stored := entry.load()
	if files, err := zip.NewReader(bytes.NewReader(stored), int64(len(stored))); err == nil {
		_ = os.CopyFS(poclFolder, files) // fails harmlessly if this process has already built the program
		return func() {}
	}
	before := poclPrograms()
	return func() {
		var archive bytes.Buffer
		files := zip.NewWriter(&archive)
		for _, program := range poclPrograms() {
			if slices.Contains(before, program) {
				continue
			}
			if err := addFolder(files, program); err != nil {
				return
			}
		}
		if err := files.Close(); err == nil {
			entry.store(archive.Bytes())
		}
	}
}

// poclPrograms lists the folders of PoCL's compiled programs, which lie two levels below poclFolder.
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
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return err
	})
}

// restoreVariable returns a function that gives an environment variable its present value again.
func restoreVariable(name string) func() {
	value, isSet := os.LookupEnv(name)
	if !isSet {
		return func() { _ = os.Unsetenv(name) }
	}
	return func() { _ = os.Setenv(name, value) }
}
