package infer

import (
	"fmt"
	"image"
	"slices"
)

func findOutput(outputs []Port, name string) int {
	return slices.IndexFunc(outputs, func(p Port) bool { return p.Name == name })
}

func isYuNet(outputs []Port) bool { return findOutput(outputs, "kps_8") >= 0 }

func (t trial) yunet(Head) (reading, error) {
	return reading{head: YuNet, usual: yunetRecipe, classes: 1, suppress: true, layers: yunetLayers}, nil
}

func yunetLayers(outputs []Port, size image.Point) (layers []layer, err error) {
	for _, stride := range strideSets[0] {
		_, count := cells(size, stride)
		part := func(name string, columns int) view {
			index := findOutput(outputs, fmt.Sprint(name, "_", stride))
			if index < 0 || !slices.Equal(outputs[index].Shape, []int{outputs[0].Shape[0], count, columns}) {
				err = errOther
				return view{}
			}
			return tableView(outputs, index)
		}
		layers = append(layers, layer{decode: onGrid(size, stride), scan: scan{
			box: part("bbox", 4), object: part("obj", 1), scores: part("cls", 1), extra: part("kps", maxExtras),
			hasObject: 1, anchors: int32(count), classes: 1, extras: maxExtras,
		}})
	}
	return layers, err
}
