package modelfile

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

// download fetches the model at OWNER/REPO[/FILE], with its weights and companions. It returns the repository's local
// folder, and the model's path inside that folder.
func download(ctx context.Context, reference string, progress hub.Progress) (root, model string, err error) {
	return hub.Once(ctx, reference, progress, func(repo *hub.Repo, file string) (string, error) {
		if file == "" {
			files, err := repo.List()
			if err != nil {
				return "", err
			}
			file, err = chooseModel(files)
			if err != nil {
				return "", err
			}
		}
		if err := fetchModel(repo, file); err != nil {
			return "", err
		}
		return file, fetchCompanions(repo, path.Dir(file))
	})
}

// fetchModel downloads a model's file, and the files that hold its weights.
func fetchModel(repo *hub.Repo, file string) error {
	local, err := repo.Fetch(file)
	if err != nil {
		return err
	}
	info, err := readInfo(local)
	if err != nil {
		// A damaged file is removed, so that the next attempt downloads it afresh.
		return errors.Join(fmt.Errorf("%s: %w", file, err), os.Remove(local))
	}
	for _, name := range info.External {
		if _, err := repo.Fetch(path.Dir(file) + "/" + name); err != nil {
			return err
		}
	}
	return nil
}

// fetchCompanions downloads each companion that exists, from the model's folder or else from the repository's root.
func fetchCompanions(repo *hub.Repo, modelFolder string) error {
	for _, name := range slices.Concat(preprocessorFiles, []string{configFile, ultralyticsFile}) {
		for _, folder := range slices.Compact([]string{modelFolder, "."}) {
			_, err := repo.Fetch(path.Join(folder, name))
			if err == nil {
				break
			}
			if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
