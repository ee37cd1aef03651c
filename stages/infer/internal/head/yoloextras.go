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
	// prototypes is the index of the output that the mask coefficients weigh, or −1 if the user has left it out.
	prototypes int
}

func (e yoloExtras) givesMasks() bool { return e.task == segmentTask && e.prototypes >= 0 }

// possibleExtras returns the extras that the metadata, or an output of prototypes, may tell of, in the order in which
// to try them. The task is empty where nothing tells, and for a pose model whose metadata does not count the points.
func possibleExtras(probe *Probe, metadata ultralyticsMetadata) ([]yoloExtras, error) {
	switch {
	case metadata.keypointShape != nil:
		points, dimensions := metadata.keypointShape[0], metadata.keypointShape[1]
		if points < 1 || points > math.MaxInt16 || dimensions != 2 && dimensions != 3 {
			return nil, probe.advise("have key points that are not x, y and perhaps a score: give %s", rawName)
		}
		return []yoloExtras{{task: poseTask, count: points * dimensions, dimensions: dimensions}}, nil
	case metadata.task == rotatedTask:
		return []yoloExtras{{task: rotatedTask, count: 1}}, nil
	case metadata.task == detectTask:
		return []yoloExtras{{task: detectTask}}, nil
	case metadata.task == poseTask:
		return []yoloExtras{{}}, nil
	}
	withMasks, withoutMasks := findPrototypes(probe, probe.Outputs), findPrototypes(probe, probe.leftOut)
	for i := range withoutMasks {
		withoutMasks[i].prototypes = -1
	}
	switch {
	case metadata.task != segmentTask:
		return slices.Concat(withMasks, []yoloExtras{{}}, withoutMasks), nil
	case withMasks == nil && withoutMasks == nil:
		return nil, probe.advise("lack the prototypes of the masks that its metadata tells of: give %s", rawName)
	}
	return slices.Concat(withMasks, withoutMasks), nil
}

// findPrototypes returns the extras for each output that may be [picture, prototype, height, width], with the input's
// proportions. The fewest prototypes come first: a count that is too low shows, as it leaves coefficients among the
// scores, and a count that is too high does not.
func findPrototypes(probe *Probe, outputs []modelio.Array) (found []yoloExtras) {
	for index, output := range outputs {
		shape := output.Shape
		if len(shape) != 4 || !output.HasRows(probe.Rows) || shape[1] == 0 || min(shape[2], shape[3]) < 2 {
			continue
		}
		across := float64(probe.Size.X) / float64(shape[3])
		down := float64(probe.Size.Y) / float64(shape[2])
		if math.Abs(across/down-1) <= 0.1 {
			found = append(found, yoloExtras{task: segmentTask, count: shape[1], prototypes: index})
		}
	}
	slices.SortStableFunc(found, func(a, b yoloExtras) int { return a.count - b.count })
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
