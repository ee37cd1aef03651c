package infer

import (
	"image"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// strideSets are the usual pyramids of the YOLO family.
var strideSets = [][]int{{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}

func cells(size image.Point, stride int) (across, count int) {
	across = compute.CeilDiv(size.X, stride)
	return across, across * compute.CeilDiv(size.Y, stride)
}

// findStrides returns the pyramid that has so many anchors, or nil.
func findStrides(size image.Point, anchors, perCell int) []int {
	for _, strides := range strideSets {
		total := 0
		for _, stride := range strides {
			_, count := cells(size, stride)
			total += count
		}
		if total*perCell == anchors {
			return strides
		}
	}
	return nil
}

// onGrid decodes a box that is given in strides from its cell's corner, with the logarithms of its sides.
func onGrid(size image.Point, stride int) func(*candidate) {
	across, _ := cells(size, stride)
	return func(c *candidate) {
		cell, s := [2]float32{float32(int(c.anchor) % across), float32(int(c.anchor) / across)}, float32(stride)
		for i := range 2 {
			c.box[i], c.box[2+i] = (c.box[i]+cell[i])*s, float32(math.Exp(float64(c.box[2+i])))*s
		}
		for i := range c.extra {
			c.extra[i] = (c.extra[i] + cell[i%2]) * s
		}
		fromCentre(c)
	}
}

// fromCentre decodes a centre and sides.
func fromCentre(c *candidate) {
	x, y, halfWidth, halfHeight := c.box[0], c.box[1], c.box[2]/2, c.box[3]/2
	c.box = [4]float32{x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight}
}

// fromFractions decodes a centre and sides that are shares of the tensor's.
func fromFractions(size image.Point) func(*candidate) {
	return func(c *candidate) {
		for i, side := range []int{size.X, size.Y, size.X, size.Y} {
			c.box[i] *= float32(side)
		}
		fromCentre(c)
	}
}

// yolo tells the family's members apart by the number of anchors, the axis that has them, and how boxes are given.
func (t trial) yolo(head Head) (reading, error) {
	first := t.outputs[0].port()
	if !isTable(first) || min(first.Shape[1], first.Shape[2]) < 5 && first.Shape[2] != 6 {
		return reading{}, errOther
	}
	if t.metadata["task"] == "obb" {
		return reading{}, t.complain("are rotated boxes, and those need %s raw", t.config.flag("head"))
	}
	rows, columns := first.Shape[1], first.Shape[2]
	onePerCell, threePerCell := findStrides(t.size, rows, 1) != nil, findStrides(t.size, rows, 3) != nil
	auto, extra := head == Auto, t.extraColumns()
	switch {
	case (auto || head == YOLOv8) && findStrides(t.size, columns, 1) != nil && fractions(t.outputs[0].row(0).floats()[4*columns:][:columns]):
		return t.yolov8(rows-4-extra, true)
	case !onePerCell && !threePerCell && columns == 6+extra && t.isFinal():
		return t.final(head), nil
	case head == YOLOv8:
		return t.yolov8(min(rows, columns)-4-extra, rows < columns)
	case columns < 6+extra || !fractions(t.column(0, 4)) || !fractions(t.column(0, 5)):
		return reading{}, errOther
	}
	inPixels := slices.Max(t.column(0, 0)) > float32(t.size.X)/2
	switch {
	case onePerCell && !inPixels && head != YOLOv5:
		return reading{head: YOLOX, usual: yoloxRecipe, classes: columns - 5, suppress: true, layers: yoloxLayers}, nil
	case head == YOLOX && inPixels:
		return objectnessReading(YOLOX, yoloxRecipe, columns-5), nil
	case (head == YOLOv5 || auto && threePerCell) && inPixels:
		return objectnessReading(YOLOv5, yoloRecipe, columns-5-extra), nil
	case auto && inPixels:
		return reading{}, t.complain("several heads give: choose %s yolox, yolov5 or yolov8", t.config.flag("head"))
	}
	return reading{}, errOther
}

// extraColumns counts those that hold masks or key points, which are not read.
func (t trial) extraColumns() int {
	var points []int
	if yaml.Unmarshal([]byte(t.metadata["kpt_shape"]), &points) == nil && len(points) == 2 {
		return max(points[0]*points[1], 0)
	}
	if len(t.outputs) == 2 && len(t.outputs[1].Shape) == 4 {
		return t.outputs[1].Shape[1]
	}
	return 0
}

func (t trial) yolov8(classes int, anchorsLast bool) (reading, error) {
	if classes < 1 {
		return reading{}, errOther
	}
	layers := func(outputs []Port, _ image.Point) ([]layer, error) {
		table, anchors := tableView(outputs, 0), outputs[0].Shape[1]
		if anchorsLast {
			table.anchor, table.column, anchors = table.column, table.anchor, outputs[0].Shape[2]
		}
		return []layer{{scan: scan{box: table, scores: table.from(4), anchors: int32(anchors), classes: int32(classes)}, decode: fromCentre}}, nil
	}
	return reading{head: YOLOv8, usual: yoloRecipe, classes: classes, suppress: true, layers: layers}, nil
}

// isFinal recognises rows of corners, a score and a class.
func (t trial) isFinal() bool {
	return fractions(t.column(0, 4)) && !slices.ContainsFunc(t.column(0, 5), func(v float32) bool { return v < 0 || v != float32(int(v)) })
}

func (t trial) final(head Head) reading {
	r := reading{head: YOLOv8, usual: yoloRecipe, layers: func(outputs []Port, _ image.Point) ([]layer, error) {
		table := tableView(outputs, 0)
		return []layer{{scan: scan{box: table, scores: table.from(4), anchors: int32(outputs[0].Shape[1]), activation: labelled}, decode: func(*candidate) {}}}, nil
	}}
	if head == YOLOX {
		r.head, r.usual = YOLOX, yoloxRecipe
	}
	return r
}

func objectnessScan(table view, anchors, classes int) scan {
	return scan{box: table, object: table.from(4), scores: table.from(5), hasObject: 1, anchors: int32(anchors), classes: int32(classes)}
}

func objectnessReading(head Head, usual recipe, classes int) reading {
	return reading{head: head, usual: usual, classes: classes, suppress: true, layers: func(outputs []Port, _ image.Point) ([]layer, error) {
		return []layer{{scan: objectnessScan(tableView(outputs, 0), outputs[0].Shape[1], classes), decode: fromCentre}}, nil
	}}
}

func yoloxLayers(outputs []Port, size image.Point) (layers []layer, err error) {
	table := tableView(outputs, 0)
	for _, stride := range findStrides(size, outputs[0].Shape[1], 1) {
		_, count := cells(size, stride)
		layers = append(layers, layer{scan: objectnessScan(table, count, outputs[0].Shape[2]-5), decode: onGrid(size, stride)})
		table.offset += int32(count) * table.anchor
	}
	if layers == nil {
		return nil, errOther
	}
	return layers, nil
}
