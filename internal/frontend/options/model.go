package options

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/stages/infer"
)

// Model holds the flags of one model. The second model has the same flags, with the prefix --then-.
type Model struct {
	infer.Config
	// Name is the model as it was given, and labels is the path of its labels.
	Name, labels string
	tensor       *Tensor
}

func addModel(flags *pflag.FlagSet, tensor *Tensor) *Model {
	f := &Model{tensor: tensor}
	Word(flags, &f.Head, "head", infer.Auto,
		"how the model's outputs are read: auto, yolox, yolov5, yolov8, detr, boxes, yunet, classify or raw")
	flags.StringVar(&f.labels, "labels", "",
		"a `FILE` of class names, one on each line, or in JSON or YAML (default: the model's)")
	Parsed(flags, &f.Threshold, "threshold", "F", parseOptionalNumber,
		"the lowest score to report (default: 0.3 for detections, none for classes)")
	Parsed(flags, &f.IoU, "iou", "F", parseIoU,
		"the overlap above which NMS drops the weaker of two boxes (default 0.45)")
	Parsed(flags, &f.Top, "top", "N", Positive, "report a classifier's N best classes (default 5)")
	Parsed(flags, &f.Classes, "classes", "LIST", Names,
		"report only these classes, by label or number, such as person,car")
	Parsed(flags, &f.Outputs, "outputs", "LIST", Names,
		"the only outputs that the head reads, or that --head raw writes (default: all)")
	return f
}

// parseOptionalNumber returns a pointer, since 0 differs from the default.
func parseOptionalNumber(text string) (*float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	return &number, errors.Unwrap(err)
}

func parseIoU(text string) (float64, error) {
	overlap, err := Ratio(text)
	if err != nil {
		return 0, errors.New("want a number above 0, up to 1")
	}
	return overlap, nil
}

// open reads the model's files, and downloads them first if need be.
func (f *Model) open(ctx context.Context, progress infer.Progress) (_ *infer.Model, config infer.Config, err error) {
	config = f.Config
	config.Preprocess = f.tensor.Override
	if f.labels != "" {
		if config.Labels, err = infer.ReadLabels(f.labels); err != nil {
			return nil, config, err
		}
	}
	model, err := infer.Open(ctx, f.Name, progress)
	return model, config, err
}

// AddOverrides adds the flags of a tensor without their defaults, which in infer come from the model.
func AddOverrides(flags *pflag.FlagSet) *Tensor {
	tensorFlags := pflag.NewFlagSet("", pflag.ContinueOnError)
	tensor := AddTensor(tensorFlags)
	// The help shows no default for a flag whose default is the zero of its type.
	zeros := map[string]string{"bool": "false", "uint8": "0"}
	tensorFlags.VisitAll(func(flag *pflag.Flag) {
		flag.Usage, _, _ = strings.Cut(flag.Usage, " (default")
		flag.DefValue = zeros[flag.Value.Type()]
		flags.AddFlag(flag)
	})
	return tensor
}
