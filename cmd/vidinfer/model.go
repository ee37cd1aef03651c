package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// modelFlags describe one model. The second model has the same flags, with the prefix --then-.
type modelFlags struct {
	infer.Config
	name, labels string
	tensor       *options.Tensor
}

func addModelFlags(flags *pflag.FlagSet, tensor *options.Tensor) *modelFlags {
	f := &modelFlags{tensor: tensor}
	options.Word(flags, &f.Head, "head", infer.Auto,
		"how the model's outputs are read: auto, yolox, yolov5, yolov8, detr, boxes, yunet, classify or raw")
	flags.StringVar(&f.labels, "labels", "",
		"a `FILE` of class names, one on each line, or in JSON or YAML (default: the model's)")
	options.Parsed(flags, &f.Threshold, "threshold", "F", parseOptionalNumber,
		"the lowest score to report (default: 0.3 for detections, none for classes)")
	options.Parsed(flags, &f.IoU, "iou", "F", parseIoU,
		"the overlap above which NMS drops the weaker of two boxes (default 0.45)")
	options.Parsed(flags, &f.Top, "top", "N", options.Positive, "report a classifier's N best classes (default 5)")
	options.Parsed(flags, &f.Classes, "classes", "LIST", options.Names,
		"report only these classes, by label or number, such as person,car")
	options.Parsed(flags, &f.Outputs, "outputs", "LIST", options.Names,
		"the only outputs that the head reads, or that --head raw writes (default: all)")
	return f
}

// parseOptionalNumber returns a pointer, since 0 differs from the default.
func parseOptionalNumber(text string) (*float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	return &number, errors.Unwrap(err)
}

func parseIoU(text string) (float64, error) {
	overlap, err := options.Ratio(text)
	if err != nil {
		return 0, errors.New("want a number above 0, up to 1")
	}
	return overlap, nil
}

// open reads the model's files, and downloads them first if need be.
func (f *modelFlags) open(ctx context.Context) (_ *infer.Model, config infer.Config, err error) {
	config = f.Config
	config.Preprocess = f.tensor.Override
	if f.labels != "" {
		if config.Labels, err = infer.ReadLabels(f.labels); err != nil {
			return nil, config, err
		}
	}
	var download downloadProgress
	defer download.clear()
	model, err := infer.Open(ctx, f.name, download.update)
	return model, config, err
}
