package infer

import (
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/interop"
)

// The defaults of a [Config].
const (
	DefaultThreshold = 0.3
	defaultIoU       = 0.45
	defaultTop       = 5

	maxBatch, maxClip = 1024, 1024
)

// Head is a way of reading a model's outputs. It brings that kind of model's usual preprocessing.
type Head string

// The heads.
const (
	// Auto recognises the head from the outputs.
	Auto   Head = "auto"
	YOLOX  Head = "yolox"
	YOLOv5 Head = "yolov5"
	// YOLOv8 also reads its successors, and exports that need no suppression.
	YOLOv8 Head = "yolov8"
	// DETR also reads RT-DETR, D-FINE and their like.
	DETR     Head = "detr"
	YuNet    Head = "yunet"
	Classify Head = "classify"
	// Raw gives the outputs as they are.
	Raw Head = "raw"
)

// Detects reports whether the head gives boxes.
func (h Head) Detects() bool { return h != "" && h != Auto && h != Classify && h != Raw }

// Config says how to use a model. The zero value takes all from the model's files.
type Config struct {
	// Head defaults to Auto.
	Head Head
	// Labels name the classes in order, in place of the model's own. [ReadLabels] reads them from a file.
	Labels []string
	// Threshold is the least score. The default is DefaultThreshold for detections, and none for classes.
	Threshold *float64
	// IoU is the overlap beyond which the weaker of two boxes of one class is dropped. The default is 0.45.
	IoU float64
	// Top is how many classes a classifier reports. The default is 5.
	Top int
	// Classes, if set, are the only ones reported, by label or by index in digits.
	Classes []string
	// Outputs, if set, are the only ones that Raw gives. They make Auto mean Raw.
	Outputs []string

	// Preprocess, if set, changes the spec that the model and its head ask for. It is called more than once.
	Preprocess func(*convert.Spec)
	// Transform, if set, changes each input tensor between conversion and the engine, for example with a kernel of
	// your own. It borrows the input, and spec is the resolved spec that made it. The runner takes over the tensor
	// that Transform returns, which must have the input's shape, type and device. To change the input in place, return
	// input.Retain(). Transform is called from several goroutines at once, and never for the probe runs of [New].
	// Where the engine needs whole batches, the last rows of the input may repeat a picture.
	Transform func(input *interop.Tensor, spec convert.Spec) (*interop.Tensor, error)
	// Crops says that the frames are boxes cut from pictures. They then all get one size, and none is cropped further.
	Crops bool
	// ClipLength is the frames that a video model takes at once, where the model leaves that open.
	ClipLength int
	// Batch is the pictures or clips in a run, where the model leaves that open. The default suits the engine.
	Batch int
}

// Validate reports the first thing that is wrong with the config, whatever the model.
func (c Config) Validate() error {
	switch {
	case c.Threshold != nil && !(*c.Threshold >= 0 && *c.Threshold <= 1):
		return fmt.Errorf("threshold %g: want 0 to 1", *c.Threshold)
	case !(c.IoU >= 0 && c.IoU <= 1):
		return fmt.Errorf("iou %g: want above 0, up to 1", c.IoU)
	case c.Top < 0:
		return fmt.Errorf("top %d: want 1 or more", c.Top)
	case c.Batch < 0 || c.Batch > maxBatch:
		return fmt.Errorf("batch %d: want 1 to %d", c.Batch, maxBatch)
	case c.ClipLength < 0 || c.ClipLength > maxClip:
		return fmt.Errorf("clip %d: want 1 to %d", c.ClipLength, maxClip)
	case c.Outputs != nil && c.head() != Raw:
		return fmt.Errorf("a choice of outputs needs the head raw, not %s", c.Head)
	case c.Classes != nil && c.head() == Raw:
		return errors.New("the head raw has no classes to choose among")
	}
	return choice.Check("head", c.Head, Auto, YOLOX, YOLOv5, YOLOv8, DETR, YuNet, Classify, Raw)
}

func (c Config) head() Head {
	switch {
	case c.Head != "" && c.Head != Auto:
		return c.Head
	case c.Outputs != nil:
		return Raw
	}
	return Auto
}

func (c Config) preprocess(spec convert.Spec) convert.Spec {
	if c.Preprocess != nil {
		c.Preprocess(&spec)
	}
	return spec
}

// flag names the command's flag for an option, since messages say which to give.
func (c Config) flag(name string) string {
	if c.Crops {
		return "--then-" + name
	}
	return "--" + name
}
