package cl

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/cache"
)

// preparePoCL comes before any driver is loaded, since PoCL is set up only by its environment.
func preparePoCL() {
	// It would compile each kernel a second time at its first launch, for a work-group size that ours already state.
	if _, set := os.LookupEnv("POCL_WORK_GROUP_SPECIALIZATION"); !set {
		_ = os.Setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
	}
	// It offers no device without a folder to compile in, which many containers' homes are not.
	if folder, err := cache.Folder("kernels"); (err != nil || unix.Access(folder, unix.W_OK) != nil) && os.Getenv("POCL_CACHE_DIR") == "" {
		if folder := privateFolder(); folder != "" {
			_ = os.Setenv("POCL_CACHE_DIR", folder)
		}
	}
}

// privateFolder is one among the temporary files that nobody else can write to, since code is run from it.
func privateFolder() string {
	folder := filepath.Join(os.TempDir(), fmt.Sprint("vidinfer-", os.Geteuid()))
	_ = os.Mkdir(folder, 0o700) // it may be there already
	var stat unix.Stat_t
	if unix.Lstat(folder, &stat) != nil || stat.Mode&(unix.S_IFMT|0o077) != unix.S_IFDIR || int(stat.Uid) != os.Geteuid() {
		folder, _ = os.MkdirTemp("", "vidinfer-")
	}
	return folder
}
