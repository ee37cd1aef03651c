package infer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The files beside a model that are read.
const configFile, ultralyticsFile = "config.json", "metadata.yaml"

var preprocessorFiles = []string{"preprocessor_config.json", "video_preprocessor_config.json"}

// hubConfig is what is read of the config.json of transformers or timm.
type hubConfig struct {
	ModelType   string   `json:"model_type"`
	ProblemType string   `json:"problem_type"`
	Frames      int      `json:"num_frames"`
	Timm        *timmCfg `json:"pretrained_cfg"`
}

// companionFolders adds the folder above where a repository keeps its exports in one of their own.
func companionFolders(model string) []string {
	folder := filepath.Dir(model)
	if absolute, _ := filepath.Abs(folder); slices.Contains([]string{"onnx", "openvino"}, filepath.Base(absolute)) {
		return []string{folder, filepath.Dir(absolute)}
	}
	return []string{folder}
}

// companion parses the first of the named files that lies beside the model, if any does.
func (m *Model) companion(parse func([]byte) error, names ...string) error {
	for _, folder := range m.folders {
		for _, name := range names {
			text, err := readText(filepath.Join(folder, name))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if m.Files = append(m.Files, filepath.Join(folder, name)); err == nil {
				err = parse(text)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", filepath.Join(folder, name), err)
			}
			return nil
		}
	}
	return nil
}

func (m *Model) readCompanions() error {
	var configured []string
	// A file of so common a name may be some other program's.
	if err := m.companion(func(text []byte) error {
		configured, _ = structuredLabels(text) // a config need not name classes
		return json.Unmarshal(text, &m.hub)
	}, configFile); err != nil {
		m.notes = append(m.notes, fmt.Sprint("part or all of a config is passed over: ", err))
	}
	err := cmp.Or(
		m.companion(func(text []byte) error { return json.Unmarshal(text, &m.preprocessor) }, preprocessorFiles...),
		m.companion(m.addMetadata, ultralyticsFile),
	)
	for _, key := range []string{"names", "labels", "class_names", "id2label"} {
		text := m.metadata[key]
		if m.Labels == nil {
			m.Labels, _ = structuredLabels([]byte(text))
		}
		if m.Labels == nil && strings.Contains(text, "\n") {
			m.Labels = lineLabels(text)
		}
	}
	if m.Labels == nil {
		m.Labels = configured
	}
	return err
}

// addMetadata reads the entries that Ultralytics writes beside an OpenVINO export, as it does inside an ONNX one.
func (m *Model) addMetadata(text []byte) error {
	var entries map[string]any
	if m.IsONNX() {
		return nil
	}
	err := yaml.Unmarshal(text, &entries)
	for key, value := range entries {
		entry, _ := yaml.Marshal(value) // it has just been read as YAML
		m.metadata[key] = strings.TrimSpace(string(entry))
	}
	return err
}
