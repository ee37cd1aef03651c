package options

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
)

// Processor holds the flags that describe a tensor, and those that take the description from a model's configs.
type Processor struct {
	tensor *Tensor
	name   string
	config vidinfer.ProcessorConfig
}

// AddProcessor adds the flags of [AddTensor], and the flags of a processor.
func AddProcessor(flags *pflag.FlagSet) *Processor {
	f := &Processor{tensor: AddTensor(flags)}
	f.config.Change = f.tensor.Override
	flags.StringVar(&f.name, "processor", "",
		"choose frames and make tensors as the transformers or timm processor of `MODEL` does: a folder, or hf:OWNER/REPO")
	Parsed(flags, &f.config.MinPixels, "min-pixels", "N", Positive, "with a Qwen-VL processor: its minimum of pixels")
	Parsed(flags, &f.config.MaxPixels, "max-pixels", "N", Positive,
		"with a Qwen-VL processor: its maximum of pixels, in each frame, or for Qwen3-VL in the whole clip")
	return f
}

// Check reports a flag that is wrong whatever the processor.
func (f *Processor) Check() error {
	switch {
	case f.name != "":
		return f.tensor.CheckOverrides()
	case f.tensor.flags.Changed("processor"):
		return errors.New("--processor is empty: want a folder, or hf:OWNER/REPO")
	case f.config.MinPixels > 0 || f.config.MaxPixels > 0:
		return errors.New("--min-pixels and --max-pixels need --processor")
	}
	_, err := f.tensor.Checked()
	return err
}

// Load returns the processor that the checked flags name, or else a processor that has only their spec.
func (f *Processor) Load(ctx context.Context) (vidinfer.Processor, error) {
	if f.name == "" {
		return vidinfer.Processor{Spec: f.tensor.given()}, nil
	}
	return vidinfer.LoadProcessor(ctx, f.name, f.config)
}
