package modelfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vidinfer/vidinfer/internal/base/textfile"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
)

// Companions are the files beside a model that describe it.
const (
	configFile      = "config.json"
	ultralyticsFile = "metadata.yaml"
)

var preprocessorFiles = preprocess.ProcessorFiles

// companionFolders returns the folders that may hold a local model's companions. Repositories keep their exports in a
// subfolder named onnx or openvino, and their configs above that subfolder.
func companionFolders(model string) []string {
	folder := filepath.Dir(model)
	absolute, _ := filepath.Abs(folder) // on failure, only the model's own folder is searched
	if slices.Contains([]string{"onnx", "openvino"}, filepath.Base(absolute)) {
		return []string{folder, filepath.Dir(absolute)}
	}
	return []string{folder}
}

// readCompanions fills in the model's labels and preprocessing, from its companions and its metadata.
func (m *Model) readCompanions(folders []string) error {
	declared, err := preprocess.Read(folders...)
	if err != nil {
		return err
	}
	m.Preprocessing = declared
	m.Files = append(m.Files, declared.Files...)
	// Any other fault in a config.json is only worth a note, since the file may belong to some other program.
	if err := m.readCompanion(folders, m.parseConfig, configFile); err != nil {
		m.Notes = append(m.Notes, fmt.Sprint("part or all of a config is passed over: ", err))
	}
	if err := m.readCompanion(folders, m.parseUltralytics, ultralyticsFile); err != nil {
		return err
	}
	if labels := m.labelsInMetadata(); labels != nil {
		m.Labels = labels
	}
	m.Preprocessing.Size = m.sizeInMetadata()
	switch {
	case m.Metadata[RFDETRKey] != "":
		m.Preprocessing.KeepToMaker("RF-DETR", "RfDetr")
	case m.isFromUltralytics():
		m.Preprocessing.KeepToMaker("Ultralytics", "")
	}
	m.Notes = append(m.Notes, m.Preprocessing.Notes...)
	return nil
}

// RFDETRKey is the entry of a model's metadata that RF-DETR's exporter writes.
const RFDETRKey = "rfdetr_inference"

func (m *Model) isFromUltralytics() bool {
	return m.Metadata["author"] == "Ultralytics" || m.Metadata["task"] != "" && m.Metadata["imgsz"] != ""
}

// readCompanion parses the first of the named files that exists in the folders. It does nothing if none exists.
func (m *Model) readCompanion(folders []string, parse func(text []byte) error, names ...string) error {
	for _, folder := range folders {
		for _, name := range names {
			path := filepath.Join(folder, name)
			text, err := textfile.Read(path)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if !slices.Contains(m.Files, path) {
				m.Files = append(m.Files, path)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			if err := parse(text); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			return nil
		}
	}
	return nil
}

// parseConfig reads the config.json of transformers or timm. It keeps the entries that it could read, even on failure.
func (m *Model) parseConfig(text []byte) error {
	var config struct {
		ModelType   string `json:"model_type"`
		ProblemType string `json:"problem_type"`
	}
	err := json.Unmarshal(text, &config)
	m.ModelType = config.ModelType
	m.ProblemType = config.ProblemType
	m.Labels, _ = structuredLabels(text) // a config need not name classes
	return err
}

// parseUltralytics reads the metadata that Ultralytics writes beside an OpenVINO export. An ONNX export has the same
// entries inside the model.
func (m *Model) parseUltralytics(text []byte) error {
	if !IsIR(m.Path) {
		return nil
	}
	var entries map[string]any
	if err := yaml.Unmarshal(text, &entries); err != nil {
		return err
	}
	for key, value := range entries {
		entry, _ := yaml.Marshal(value) // the value has just been read as YAML
		m.Metadata[key] = strings.TrimSpace(string(entry))
	}
	return nil
}

// labelsInMetadata returns nil if no entry names the classes.
func (m *Model) labelsInMetadata() []string {
	for _, key := range []string{"names", "labels", "class_names", "id2label"} {
		text := m.Metadata[key]
		labels, _ := structuredLabels([]byte(text)) // the entry may be plain lines instead
		if labels == nil && strings.Contains(text, "\n") {
			labels = lineLabels(text)
		}
		if labels != nil {
			return labels
		}
	}
	return nil
}

// sizeInMetadata returns Ultralytics' imgsz, or nil.
func (m *Model) sizeInMetadata() *image.Point {
	var sides []int // height, then width
	if yaml.Unmarshal([]byte(m.Metadata["imgsz"]), &sides) != nil || len(sides) != 2 {
		return nil
	}
	return &image.Point{X: sides[1], Y: sides[0]}
}
