package head

import (
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
)

// yoloExtras describes the last columns of a YOLO output, after the scores.
type yoloExtras struct {
	// task says whether the columns hold nothing, mask coefficients, key points or an angle.
	task  string
	count int
	// dimensions is the number of values for each key point.
	dimensions int
	// prototypes is the index of the output that the mask coefficients weigh.
	prototypes int
}

// declaredExtras returns the extras that the metadata, or an output of prototypes, tells of. The task is empty if
// nothing tells, and also for a pose model whose metadata does not count the points.
func declaredExtras(probe *Probe, metadata ultralyticsMetadata) (yoloExtras, error) {
	prototypes := findPrototypes(probe)
	switch {
	case metadata.keypointShape != nil:
		points, dimensions := metadata.keypointShape[0], metadata.keypointShape[1]
		if points < 1 || points > math.MaxInt16 || dimensions != 2 && dimensions != 3 {
			return yoloExtras{}, probe.advise("have key points that are not x, y and perhaps a score: give %s", rawName)
		}
		return yoloExtras{task: poseTask, count: points * dimensions, dimensions: dimensions}, nil
	case metadata.task == rotatedTask:
		return yoloExtras{task: rotatedTask, count: 1}, nil
	case metadata.task == detectTask:
		return yoloExtras{task: detectTask}, nil
	case prototypes >= 0 && metadata.task != poseTask:
		return yoloExtras{task: segmentTask, count: probe.Outputs[prototypes].Shape[1], prototypes: prototypes}, nil
	case metadata.task == segmentTask:
		return yoloExtras{}, probe.advise("lack the prototypes of the masks that its metadata tells of: give %s", rawName)
	}
	return yoloExtras{}, nil
}

// findPrototypes returns the index of the only output that is [picture, prototype, height, width] with the input's
// proportions, or −1.
func findPrototypes(probe *Probe) int {
	found := -1
	for index, output := range probe.Outputs {
		if len(output.Shape) != 4 {
			continue
		}
		if found >= 0 || !output.HasRows(probe.Rows) || modelio.Elements(output.Shape) == 0 {
			return -1
		}
		across := float64(probe.Size.X) / float64(output.Shape[3])
		down := float64(probe.Size.Y) / float64(output.Shape[2])
		if math.Abs(across/down-1) > 0.1 {
			return -1
		}
		found = index
	}
	return found
}

// guessExtras looks for key points or an angle among the columns from first on, for a model that has no metadata. The
// task is empty if the values show neither.
func guessExtras(m matrix, first int) yoloExtras {
	if m.anchors == 0 || first >= m.columns {
		return yoloExtras{}
	}
	// Each point has two coordinates in pixels, and a score.
	start := m.columns
	for start-3 >= first && !areFractions(m.column(start-3)) && !areFractions(m.column(start-2)) &&
		areFractions(m.column(start-1)) {
		start -= 3
	}
	switch {
	case start < m.columns:
		return yoloExtras{task: poseTask, count: m.columns - start, dimensions: 3}
	case endsInAngle(m):
		return yoloExtras{task: rotatedTask, count: 1}
	}
	return yoloExtras{}
}

// endsInAngle reports whether the last column holds radians, and cannot be a score. The probe run's picture holds no
// object, so a trained model gives most anchors a score near 0.
func endsInAngle(m matrix) bool {
	last := m.column(m.columns - 1)
	if slices.Min(last) < -math.Pi || slices.Max(last) > math.Pi {
		return false
	}
	median := func(values []float32) float32 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	isOutOfPlace := m.anchorsLast && median(last) > 0.1 && median(m.column(m.columns-2)) < 0.01
	return isOutOfPlace || !areFractions(last)
}
