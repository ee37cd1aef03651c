package head

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/vidinfer/vidinfer/internal/model/modelfile"
)

// The tasks of Ultralytics' detectors.
const (
	detectTask  = "detect"
	segmentTask = "segment"
	poseTask    = "pose"
	rotatedTask = "obb"
)

// ultralyticsMetadata is what Ultralytics' exporter says of a detector. Older versions write fewer entries.
type ultralyticsMetadata struct {
	// task is empty if the model has no such metadata.
	task string
	// isEndToEnd is set for a model that needs no NMS, or has NMS inside.
	isEndToEnd bool
	isRTDETR   bool
	// keypointShape is the number of points and the number of values for each, or nil.
	keypointShape []int
}

func readUltralyticsMetadata(model *modelfile.Model) (m ultralyticsMetadata) {
	entries := model.Metadata
	if slices.Contains([]string{detectTask, segmentTask, poseTask, rotatedTask}, entries["task"]) {
		m.task = entries["task"]
	}
	// Python's lists and dictionaries are valid YAML. An entry that cannot be read says nothing.
	var arguments map[string]any
	_ = yaml.Unmarshal([]byte(entries["args"]), &arguments)
	m.isEndToEnd = strings.EqualFold(entries["end2end"], "true") || arguments["nms"] == true

	if yaml.Unmarshal([]byte(entries["kpt_shape"]), &m.keypointShape) == nil && len(m.keypointShape) == 2 {
		m.task = poseTask
	} else {
		m.keypointShape = nil
	}

	// The description may hold a data set's path, so it counts only where the head is not named.
	architecture, _, _ := strings.Cut(entries["description"], " trained on ")
	if entries["head"] != "" {
		architecture = entries["head"]
	}
	m.isRTDETR = strings.Contains(strings.ReplaceAll(strings.ToLower(architecture), "-", ""), "rtdetr")
	return m
}
