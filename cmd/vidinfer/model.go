package main

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// modelFlags describe one model. The second model's are the first's, with a prefix.
type modelFlags struct {
	infer.Config
	name, labels string
	tensor       *options.Tensor
}

func addModelFlags(flags *pflag.FlagSet, tensor *options.Tensor) *modelFlags {
	f := &modelFlags{tensor: tensor}
	options.Word(flags, &f.Head, "head", infer.Auto, "auto, yolox, yolov5, yolov8, detr, yunet, classify or raw")
	flags.StringVar(&f.labels, "labels", "", "a `FILE` with a class's name on each line, or in JSON or YAML (default: the model's)")
	options.Parsed(flags, &f.Threshold, "threshold", "F", func(text string) (*float64, error) {
		score, err := strconv.ParseFloat(text, 64)
		return &score, errors.Unwrap(err)
	}, "the least score (default: 0.3 for detections, none for classes)")
	options.Parsed(flags, &f.IoU, "iou", "F", func(text string) (float64, error) {
		overlap, err := options.Ratio(text)
		if err != nil {
			err = errors.New("want a number above 0, up to 1")
		}
		return overlap, err
	}, "the overlap beyond which the weaker box is dropped (default 0.45)")
	options.Parsed(flags, &f.Top, "top", "N", options.Positive, "the classes that a classifier reports (default 5)")
	options.Parsed(flags, &f.Classes, "classes", "LIST", options.Names, "report only these, by label or number, such as person,car")
	options.Parsed(flags, &f.Outputs, "outputs", "LIST", options.Names, "the outputs that raw gives (default: all)")
	return f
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
