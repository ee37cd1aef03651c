package infer

import (
	"image"
	"slices"

	"go.yaml.in/yaml/v3"
)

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
	if !onePerCell && !threePerCell && columns == 6+extra && t.isFinal() {
		return t.final(head), nil
	}
	anchorsLast := findStrides(t.size, columns, 1) != nil && (auto || head == YOLOv8) || head == YOLOv8 && rows < columns
	column := func(index int) []float32 { return t.column(0, index) }
	if anchorsLast {
		values := t.outputs[0].row(0).floats()
		column = func(index int) []float32 { return values[index*first.Shape[2]:][:first.Shape[2]] }
		rows, columns = columns, rows
	}
	if rows == 0 || columns < 5+extra {
		return reading{}, errOther
	}
	for index := 4; index < columns-extra; index++ {
		if !fractions(column(index)) {
			return reading{}, errOther
		}
	}
	// Anchors lie all over the picture, so decoded centres do too. Only sides that are still logarithms are negative.
	right := slices.Max(column(0))
	decoded := min(slices.Min(column(2)), slices.Min(column(3))) >= 0 && (right > float32(t.size.X)/2 || right > 0.5 && right < 2)
	switch hasClass := columns >= 6+extra; {
	case (anchorsLast || head == YOLOv8) && decoded:
		return yolov8Reading(columns-4-extra, anchorsLast), nil
	case anchorsLast || head == YOLOv8 || !hasClass:
	case onePerCell && right <= float32(t.size.X)/2 && head != YOLOv5 && !(decoded && fractions(column(2)) && slices.Min(column(2)) > 0):
		return reading{head: YOLOX, usual: yoloxRecipe, classes: columns - 5, suppress: true, layers: yoloxLayers}, nil
	case head == YOLOX && decoded:
		return objectnessReading(YOLOX, yoloxRecipe, columns-5), nil
	case (head == YOLOv5 || auto && threePerCell) && decoded:
		return objectnessReading(YOLOv5, yoloRecipe, columns-5-extra), nil
	case auto && decoded:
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

func yolov8Reading(classes int, anchorsLast bool) reading {
	layers := func(outputs []Port, size image.Point) ([]layer, error) {
		table, anchors := tableView(outputs, 0), outputs[0].Shape[1]
		if anchorsLast {
			table.anchor, table.column, anchors = table.column, table.anchor, outputs[0].Shape[2]
		}
		return []layer{{scan: scan{box: table, scores: table.from(4), anchors: int32(anchors), classes: int32(classes)}, decode: eitherUnit(size, fromCentre)}}, nil
	}
	return reading{head: YOLOv8, usual: yoloRecipe, classes: classes, suppress: true, layers: layers}
}

// isFinal recognises rows of corners, a score and a class.
func (t trial) isFinal() bool {
	return fractions(t.column(0, 4)) && !slices.ContainsFunc(t.column(0, 5), func(v float32) bool { return v < 0 || v != float32(int(v)) })
}

func (t trial) final(head Head) reading {
	r := reading{head: YOLOv8, usual: yoloRecipe, layers: func(outputs []Port, size image.Point) ([]layer, error) {
		table := tableView(outputs, 0)
		return []layer{{scan: scan{box: table, scores: table.from(4), anchors: int32(outputs[0].Shape[1]), activation: labelled}, decode: eitherUnit(size, func(*candidate) {})}}, nil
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
	return reading{head: head, usual: usual, classes: classes, suppress: true, layers: func(outputs []Port, size image.Point) ([]layer, error) {
		return []layer{{scan: objectnessScan(tableView(outputs, 0), outputs[0].Shape[1], classes), decode: eitherUnit(size, fromCentre)}}, nil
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
