package modelfile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/textfile"
	"github.com/vidinfer/vidinfer/internal/model/hub"
)

// download fetches the model at OWNER/REPO[@REVISION][/FILE], with its weights and companions. It returns the local
// folder of the repository's commit, and the model's path inside that folder.
func download(ctx context.Context, reference string, progress hub.Progress) (root, model string, err error) {
	return hub.Once(ctx, reference, progress, func(repo *hub.Repo) (string, error) {
		file, err := chooseInRepo(repo)
		if err != nil {
			return "", err
		}
		if err := fetchModel(repo, file); err != nil {
			return "", err
		}
		return file, fetchCompanions(repo, path.Dir(file))
	})
}

// chooseInRepo returns the file that the reference names, or else the model in the folder that it names.
func chooseInRepo(repo *hub.Repo) (string, error) {
	var inside []string
	for _, file := range repo.Files() {
		if rest, found := strings.CutPrefix(file, repo.File+"/"); found || repo.File == "" {
			inside = append(inside, rest)
		}
	}
	if repo.File != "" && inside == nil {
		problem := unsupportedProblem(repo.File)
		switch {
		case isCheckpoint(repo.File):
			return "", explainExport(repo, repo.File, problem)
		case problem != "":
			return "", fmt.Errorf("%s: export the model to ONNX", problem)
		}
		return repo.File, nil
	}
	file, err := chooseModel(inside)
	if weights := chooseCheckpoint(inside); errors.Is(err, errNoModel) && weights != "" {
		return "", explainExport(repo, path.Join(repo.File, weights), noModel)
	}
	return path.Join(repo.File, file), err
}

// explainExport returns the error for weights that have to be exported. It downloads only their config.
func explainExport(repo *hub.Repo, weights, problem string) error {
	u := unexported{repo: repo.Reference, weights: weights, tags: repo.Tags()}
	local, err := repo.Fetch(path.Join(path.Dir(weights), configFile), checkCompanion)
	if err == nil {
		u.config, err = textfile.Read(local)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s, and its config cannot be read: %w", problem, err)
	}
	return u.explain(problem)
}

// fetchModel downloads a model's file, and the files that hold its weights.
func fetchModel(repo *hub.Repo, file string) error {
	var external []string
	_, err := repo.Fetch(file, func(local string) error {
		info, err := readInfo(local)
		external = info.External
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range external {
		if _, err := repo.Fetch(path.Dir(file)+"/"+name, nil); err != nil {
			return err
		}
	}
	return nil
}

// fetchCompanions downloads each companion that exists, from the model's folder or else from the repository's root.
func fetchCompanions(repo *hub.Repo, modelFolder string) error {
	for _, name := range slices.Concat(preprocessorFiles, []string{configFile, ultralyticsFile}) {
		for _, folder := range slices.Compact([]string{modelFolder, "."}) {
			_, err := repo.Fetch(path.Join(folder, name), checkCompanion)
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

// checkCompanion refuses a companion that is cut or is not text. Only this check notices that on a mirror which gives
// no checksums.
func checkCompanion(local string) error {
	text, err := textfile.Read(local)
	if err != nil || path.Ext(local) != ".json" {
		return err
	}
	// Python writes these two words, which JSON lacks.
	for _, word := range []string{"Infinity", "NaN"} {
		text = bytes.ReplaceAll(text, []byte(word), []byte("0"))
	}
	return json.Unmarshal(text, new(json.RawMessage))
}
