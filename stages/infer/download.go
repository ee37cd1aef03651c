package infer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/hub"
)

// download returns the repository's local folder, and the model's path in it. Its weights and companions are there too.
func download(ctx context.Context, name string, progress Progress) (root, model string, err error) {
	return hub.Once(ctx, name, progress, func(repo *hub.Repo, file string) (_ string, err error) {
		if file == "" {
			files, err := repo.List()
			if err != nil {
				return "", err
			}
			if file, err = chooseFile(files); err != nil {
				return "", err
			}
		}
		local, err := repo.Fetch(file)
		if err != nil {
			return "", err
		}
		info, err := readInfo(local)
		if err != nil { // the next try starts afresh
			return "", errors.Join(fmt.Errorf("%s: %w", file, err), os.Remove(local))
		}
		for _, name := range info.External {
			if _, err := repo.Fetch(path.Dir(file) + "/" + name); err != nil {
				return "", err
			}
		}
		for _, name := range slices.Concat(preprocessorFiles, []string{configFile, ultralyticsFile}) {
			for _, folder := range slices.Compact([]string{path.Dir(file), "."}) {
				if _, err := repo.Fetch(path.Join(folder, name)); err == nil {
					break
				} else if !errors.Is(err, fs.ErrNotExist) {
					return "", err
				}
			}
		}
		return file, nil
	})
}
