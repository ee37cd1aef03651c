package modelfile

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/textfile"
	"github.com/vidinfer/vidinfer/internal/model/hub"
)

// checkpointExtensions are those of PyTorch's weights.
var checkpointExtensions = []string{".safetensors", ".pt", ".pth", ".bin"}

// unexported is a repository or a folder that holds PyTorch's weights, and no model that an engine can run.
type unexported struct {
	// folder is the local folder, and is empty for a repository.
	folder string
	repo   hub.Reference
	// weights is a path inside the folder or the repository.
	weights string
	// config is the config.json beside the weights, or nil.
	config []byte
	// tags may name the library that saved the weights.
	tags []string
}

// exportConfig holds the entries of a config.json that decide how a model is exported.
type exportConfig struct {
	// Architecture is timm's. The rest are transformers'.
	Architecture  string   `json:"architecture"`
	Architectures []string `json:"architectures"`
	ModelType     string   `json:"model_type"`
}

// optimumTasks maps the end of a transformers class's name to Optimum's task.
var optimumTasks = [][2]string{
	{"ForObjectDetection", "object-detection"},
	{"ForImageClassification", "image-classification"},
	{"ForImageClassificationWithTeacher", "image-classification"},
	{"ForSemanticSegmentation", "semantic-segmentation"},
	{"ForSegmentation", "image-segmentation"},
	{"ForDepthEstimation", "depth-estimation"},
	{"Model", "feature-extraction"},
}

// These programs take a folder or a file as their argument, so that no path is quoted inside them.
const (
	timmProgram = `import sys, timm.utils.onnx; d = sys.argv[1]; ` +
		`m = timm.create_model("local-dir:" + d, pretrained=True, exportable=True); ` +
		`timm.utils.onnx.onnx_export(m, d + "/model.onnx", batch_size=1, ` +
		`output_names=["logits" if m.num_classes else "features"])`
	// Optimum exports no video classifiers.
	videoProgram = `import sys, torch, transformers; d = sys.argv[1]; ` +
		`m = transformers.AutoModelForVideoClassification.from_pretrained(d); c = m.config; ` +
		`x = torch.rand(1, c.num_frames, 3, c.image_size, c.image_size); ` +
		`torch.onnx.export(m, (x,), d + "/model.onnx", output_names=["logits"], dynamo=False)`
	rfdetrProgram = `import sys, rfdetr; rfdetr.from_checkpoint(sys.argv[1]).export(sys.argv[2], output_name="model")`
)

// chooseCheckpoint returns the likeliest weights among files, or "". It prefers those nearest to the root, and then a
// training run's best.
func chooseCheckpoint(files []string) string {
	checkpoints := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !isCheckpoint(file) })
	if len(checkpoints) == 0 {
		return ""
	}
	rank := func(file string) int {
		if strings.Contains(path.Base(file), "best") {
			return 2 * strings.Count(file, "/")
		}
		return 2*strings.Count(file, "/") + 1
	}
	return slices.MinFunc(checkpoints, func(a, b string) int { return rank(a) - rank(b) })
}

func isCheckpoint(file string) bool {
	extension := strings.ToLower(path.Ext(file))
	if extension == ".bin" { // OpenVINO's weights have this extension too
		return strings.HasPrefix(path.Base(file), "pytorch_model")
	}
	return slices.Contains(checkpointExtensions, extension) && !isHidden(file)
}

// localCheckpoint describes the weights in a local folder.
func localCheckpoint(folder, weights string) unexported {
	file := filepath.Join(folder, weights)
	config, _ := textfile.Read(filepath.Join(filepath.Dir(file), configFile)) // many checkpoints have none
	return unexported{folder: folder, weights: weights, config: config, tags: librariesInPickle(file)}
}

// librariesInPickle returns the libraries that a PyTorch archive mentions. The pickle is searched, and never run.
func librariesInPickle(file string) (libraries []string) {
	const maxPickleBytes = 16 << 20
	archive, err := zip.OpenReader(file)
	if err != nil {
		return nil
	}
	defer func() { _ = archive.Close() }()
	i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return path.Base(f.Name) == "data.pkl" })
	if i < 0 {
		return nil
	}
	reader, err := archive.File[i].Open()
	if err != nil {
		return nil
	}
	pickle, _ := io.ReadAll(io.LimitReader(reader, maxPickleBytes)) // a part of it will do
	for library, sign := range map[string]string{
		"ultralytics": "ultralytics.nn", "yolov5": "models.yolo\n", "rfdetr": "refpoint_embed",
	} {
		if bytes.Contains(pickle, []byte(sign)) {
			libraries = append(libraries, library)
		}
	}
	return libraries
}

// explain returns an error that starts with the problem, and gives the commands that export the model.
func (u unexported) explain(problem string) error {
	commands, model := u.commands()
	if commands == nil {
		return fmt.Errorf("%s: export the model to ONNX, with the library that saved %s", problem, u.weights)
	}
	return fmt.Errorf("%s: export the model to ONNX with these commands, and then use the model %s\n\n  %s",
		problem, shellWord(model), strings.Join(commands, "\n  "))
}

// commands returns the shell commands and the model that they write, or nil if the weights' library is unknown.
func (u unexported) commands() (commands []string, model string) {
	var config exportConfig
	_ = json.Unmarshal(u.config, &config) // without a config, the tags and the names decide
	class := cmp.Or(config.Architectures...)
	root := cmp.Or(u.folder, path.Base(u.repo.Repo))
	weights := filepath.Join(root, u.weights)
	folder := filepath.Dir(weights)
	stem := strings.TrimSuffix(weights, filepath.Ext(weights))
	isPickle := slices.Contains([]string{".pt", ".pth"}, filepath.Ext(weights))

	switch {
	case config.Architecture != "":
		return u.steps("timm onnx", nil, shell("python", "-c", timmProgram, folder)), folder
	case strings.HasSuffix(class, "ForVideoClassification"):
		return u.steps("transformers torch onnx", nil, shell("python", "-c", videoProgram, folder)), folder
	case isPickle && u.isFrom("rfdetr"):
		return u.steps("'rfdetr[onnx]'", []string{u.weights}, shell("python", "-c", rfdetrProgram, weights, stem)), stem
	case isPickle && u.folder != "" && slices.Contains(u.tags, "yolov5"):
		// Ultralytics' package cannot load what the YOLOv5 repository has saved.
		return []string{
			"git clone https://github.com/ultralytics/yolov5", "pip install -r yolov5/requirements.txt onnx",
			shell("python", "yolov5/export.py", "--weights", weights, "--include", "onnx"),
		}, stem + ".onnx"
	case filepath.Ext(weights) == ".pt" && (u.isFrom("ultralytics") || u.isFrom("yolo")):
		export := shell("yolo", "export", "model="+weights, "format=onnx")
		return u.steps("ultralytics onnx onnxslim", []string{u.weights}, export), stem + ".onnx"
	case config.ModelType != "" || class != "":
		return u.optimumCommands(class, folder)
	}
	return nil, ""
}

// optimumCommands exports a model of transformers, whose weights are or will be in the folder.
func (u unexported) optimumCommands(class, folder string) (commands []string, model string) {
	// Some backbones, such as DETR's, come from timm.
	const packages = "'optimum-onnx[onnxruntime]' timm"
	export := func(source, output string) string {
		words := []string{"optimum-cli", "export", "onnx", "--model", source}
		i := slices.IndexFunc(optimumTasks, func(task [2]string) bool { return strings.HasSuffix(class, task[0]) })
		if i >= 0 {
			words = append(words, "--task", optimumTasks[i][1])
		}
		return shell(append(words, output)...)
	}
	// Optimum downloads a model by itself, but only from the root of the main branch.
	if u.repo.Revision == hub.DefaultRevision && path.Dir(u.weights) == "." {
		return []string{"pip install " + packages, export(u.repo.Repo, folder)}, folder
	}
	output := filepath.Join(folder, "onnx")
	return u.steps(packages, nil, export(folder, output)), output
}

// steps puts an installation before an export command, and for a repository the download of the files or of all.
func (u unexported) steps(packages string, files []string, export string) []string {
	if u.folder != "" {
		return []string{"pip install " + packages, export}
	}
	words := slices.Concat([]string{"hf", "download", u.repo.Repo}, files)
	if u.repo.Revision != hub.DefaultRevision {
		words = append(words, "--revision", u.repo.Revision)
	}
	words = append(words, "--local-dir", path.Base(u.repo.Repo))
	return []string{"pip install " + packages + " huggingface_hub", shell(words...), export}
}

// isFrom reports whether a tag or a name mentions a library, with or without hyphens.
func (u unexported) isFrom(library string) bool {
	text := strings.Join(append([]string{u.repo.Repo, u.weights}, u.tags...), " ")
	return strings.Contains(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(text)), library)
}

func shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellWord(word)
	}
	return strings.Join(quoted, " ")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWord quotes a word for a POSIX shell. A repository's owner chooses its files' names, and the user pastes them.
func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
