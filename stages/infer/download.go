package infer

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/vidinfer/vidinfer/internal/hub"
	"github.com/vidinfer/vidinfer/internal/onnx"
)

// download returns the local path of OWNER/REPO[/FILE], with its weights and companions beside it.
func download(ctx context.Context, name string, progress Progress) (string, error) {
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
		weights := []string{path.Base(weightsOf(file))}
		if !isIR(file) {
			info, _ := onnx.Read(local) // damage is reported when the model is read
			weights = info.External
		}
		for _, name := range weights {
			if _, err := repo.Fetch(path.Dir(file) + "/" + name); err != nil {
				return "", err
			}
		}
		for _, name := range slices.Concat(preprocessorFiles, []string{configFile, ultralyticsFile}) {
			for _, folder := range companionFolders(path.Dir(file)) {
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
