package infer

import (
	"errors"
	"fmt"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/stages/infer/internal/head"
)

// The defaults of a [Config].
const (
	// DefaultThreshold is the minimum score of a detection.
	DefaultThreshold = 0.3
	defaultIoU       = 0.45
	defaultTop       = 5
)

const maxBatch, maxClipLength = 1024, 1024

// Head is a way of reading a model's outputs. A head also brings the usual preprocessing of its family of models.
type Head string

// The heads.
const (
	// Auto recognises the head from the outputs.
	Auto   Head = "auto"
	YOLOX  Head = "yolox"
	YOLOv5 Head = "yolov5"
	// YOLOv8 also reads its successors, and end-to-end exports, which need no NMS.
	YOLOv8 Head = "yolov8"
	// DETR also reads RT-DETR, RF-DETR, D-FINE and similar models, where they give logits.
	DETR Head = "detr"
	// Boxes reads the outputs labels, boxes and scores, as in the usual exports of RT-DETR, D-FINE and DEIM.
	Boxes    Head = "boxes"
	YuNet    Head = "yunet"
	Classify Head = "classify"
	// Raw gives the outputs as they are.
	Raw Head = "raw"
)

// Detects reports whether the head gives boxes.
func (h Head) Detects() bool { return head.Detects(string(h)) }

// Config says how to use a model. The zero value takes everything from the model's files.
type Config struct {
	// Head defaults to Auto.
	Head Head
	// Labels name the classes in order, in place of the model's own names. [ReadLabels] reads labels from a file.
	Labels []string
	// Threshold is the minimum score. The default is DefaultThreshold for detections, and 0 for classes.
	Threshold *float64
	// WeakThreshold, if above 0, makes a detector also give the detections from that score up to Threshold, which a
	// tracker uses. It does not affect other models.
	WeakThreshold float64
	// IoU is the overlap beyond which NMS drops the weaker of two boxes of one class. The default is 0.45.
	IoU float64
	// Top is how many classes a classifier reports. The default is 5.
	Top int
	// Classes, if set, names the only classes that are reported, by label or by index in digits.
	Classes []string
	// Outputs, if set, names the only outputs that the head sees. Setting it makes Auto mean Raw.
	Outputs []string

	// Preprocess, if set, changes the spec that the model and its head ask for. It is called more than once.
	Preprocess func(*convert.Spec)
	// Transform, if set, changes each input tensor between conversion and the engine, for example with a kernel of
	// your own. It borrows the input, and spec is the resolved spec that made the input. The runner takes over the
	// tensor that Transform returns, which must have the input's shape, type and device. To change the input in place,
	// return input.Retain(). Transform is called from several goroutines at once, and never for the probe runs of
	// [New]. Where the engine needs whole batches, the last rows of the input may repeat a picture.
	Transform func(input *interop.Tensor, spec convert.Spec) (*interop.Tensor, error)
	// Crops says that the frames are boxes cut from pictures. They then all get one size, and are not cropped again.
	Crops bool
	// ClipLength is the number of frames that a video model takes at once, where the model leaves that open.
	ClipLength int
	// Batch is the number of pictures or clips in a run, where the model leaves that open. The default suits the engine.
	Batch int
}

// Validate reports the first thing that is wrong with the config, whatever the model.
func (c Config) Validate() error {
	switch {
	case c.Threshold != nil && !isFraction(*c.Threshold):
		return fmt.Errorf("threshold %g: want 0 to 1", *c.Threshold)
	case !isFraction(c.IoU):
		return fmt.Errorf("iou %g: want above 0, up to 1", c.IoU)
	case c.Top < 0:
		return fmt.Errorf("top %d: want 1 or more", c.Top)
	case c.Batch < 0 || c.Batch > maxBatch:
		return fmt.Errorf("batch %d: want 1 to %d", c.Batch, maxBatch)
	case c.ClipLength < 0 || c.ClipLength > maxClipLength:
		return fmt.Errorf("clip %d: want 1 to %d", c.ClipLength, maxClipLength)
	case c.Classes != nil && c.Head == Raw:
		return errors.New("the head raw has no classes to choose among")
	case c.Classes != nil && c.askedHead() == Raw:
		return option.Errorf(c.advised(option.Head),
			"the head raw has no classes to choose among, and %s alone means that head: name the model's head with %s",
			c.advised(option.Outputs), c.advised(option.Head))
	}
	return choice.Check("head", string(c.Head), append([]string{head.Auto}, head.Names()...)...)
}

// isFraction is false for NaN too.
func isFraction(x float64) bool { return x >= 0 && x <= 1 }

// askedHead returns the head that the config names or implies, or else Auto.
func (c Config) askedHead() Head {
	switch {
	case c.Head != "" && c.Head != Auto:
		return c.Head
	case c.Outputs != nil:
		return Raw
	}
	return Auto
}

func (c Config) preprocessOptions() preprocess.Options {
	return preprocess.Options{Change: c.Preprocess, Crops: c.Crops, ClipLength: c.ClipLength}
}

// advised returns the name by which a message advises one of this model's options.
func (c Config) advised(name option.Name) option.Name { return c.preprocessOptions().Advised(name) }
