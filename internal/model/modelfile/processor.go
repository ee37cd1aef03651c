package modelfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/model/hub"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
)

// configsOnly stands in a reference where a model's file would, so that the cache does not take a download of the
// configs for a download of the model.
const configsOnly = ".configs"

// OpenProcessor reads the configs in a folder or at hf:OWNER/REPO[@REVISION][/FOLDER], as for a video. It needs no
// model file. The caller adds the name to an error.
func OpenProcessor(ctx context.Context, name string) (preprocess.Declared, error) {
	folders, err := processorFolders(ctx, name)
	if err != nil {
		return preprocess.Declared{}, err
	}
	return preprocess.ReadForVideo(folders...)
}

func processorFolders(ctx context.Context, name string) ([]string, error) {
	if reference, onHub := strings.CutPrefix(name, "hf:"); onHub {
		return downloadConfigs(ctx, reference)
	}
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.Count(name, "/") == 1 && filepath.IsLocal(name):
		return nil, fmt.Errorf("%w: for a model on the hub, write hf:%s", fs.ErrNotExist, name)
	case err != nil:
		return nil, errors.Unwrap(err)
	case !info.IsDir():
		return nil, errors.New("it is a file: give the folder that holds the model's configs")
	}
	return []string{name}, nil
}

func downloadConfigs(ctx context.Context, reference string) ([]string, error) {
	if _, err := hub.ParseReference(reference); err != nil {
		return nil, err
	}
	reference = strings.TrimSuffix(reference, "/") + "/" + configsOnly
	root, file, err := hub.Once(ctx, reference, nil, func(repo *hub.Repo) (string, error) {
		folder := path.Dir(repo.File)
		isInFolder := func(file string) bool { return strings.HasPrefix(file, folder+"/") }
		if folder != "." && !slices.ContainsFunc(repo.Files(), isInFolder) {
			return "", fmt.Errorf("the repository has no folder %s", folder)
		}
		return repo.File, fetchCompanions(repo, folder)
	})
	return []string{filepath.Join(root, path.Dir(file)), root}, err
}
