package sink

import (
	"errors"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/output/picture"
	"github.com/vidinfer/vidinfer/internal/output/stills"
	"github.com/vidinfer/vidinfer/interop"
)

// stills returns the config of a picture for each frame.
func (c TensorConfig) stills() stills.Config {
	extension := "jpg"
	if c.format() == PNGFrames {
		extension = "png"
	}
	return stills.Config{Path: c.Path, Kind: "frames", Extension: extension, Index: c.Index, Settings: c.Settings}
}

func (c TensorConfig) validateStills() error {
	if c.Reshaped {
		return errors.New("the kernel gives its output a shape of its own, which a picture cannot show: write .npy")
	}
	config := c.stills()
	if named := formatOf(c.Path); !IsFolder(c.Path) && stills.IsPattern(c.Path) && named != Format(config.Extension) {
		return extensionError(c.Path, "."+config.Extension)
	}
	return config.Check(c.Inputs)
}

// writePictures encodes the rows of a mapped tensor, several at once, and writes them in order.
func (t *Tensors) writePictures(spec convert.Spec, data []byte, stamps []interop.Stamp) error {
	encode := picture.JPEG
	if t.format == PNGFrames {
		encode = picture.PNG
	}
	rowBytes := len(data) / len(stamps)
	encoded := make([][]byte, len(stamps))
	var encoders errgroup.Group
	encoders.SetLimit(runtime.GOMAXPROCS(0))
	for i := range stamps {
		encoders.Go(func() (err error) {
			encoded[i], err = encode(picture.FromRow(spec, data[i*rowBytes:][:rowBytes]))
			return err
		})
	}
	if err := encoders.Wait(); err != nil {
		return err
	}
	for i, stamp := range stamps {
		if _, err := t.pictures.Write(stamp, encoded[i]); err != nil {
			return err
		}
	}
	return nil
}
