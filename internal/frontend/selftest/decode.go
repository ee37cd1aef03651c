package selftest

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"strings"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
)

var decoders = []source.Decoder{source.NVDEC, source.VAAPI}

// decode compares a hardware decoder's frames with the software decoder's.
func (t *routeTest) decode(decoder source.Decoder) error {
	if err := source.Decoders()[decoder]; err != nil {
		return unavailable{err}
	}
	folder, err := os.MkdirTemp("", "vidinfer-selftest")
	if err != nil {
		return err
	}
	t.onCleanup(func() { _ = os.RemoveAll(folder) })
	clip := filepath.Join(folder, "clip.mp4")
	if err := writeClip(clip); err != nil {
		return unavailable{err}
	}
	frames, route, err := t.read(clip, decoder)
	defer frames.Release()
	lacksCodec := err != nil && len(frames) == 0 && strings.HasPrefix(err.Error(), "decoder ")
	if lacksCodec {
		return unavailable{err}
	}
	want, _, wantErr := t.read(clip, source.Software)
	defer want.Release()
	if err := cmp.Or(err, wantErr); err != nil {
		return err
	}
	if err := t.noteRoute(cmp.Or(route.Way, route.Transfer), route.Reasons); err != nil {
		return err
	}
	if len(frames) != len(want) {
		return errors.New("it gives another number of frames than software does")
	}
	return t.compare(frames, want)
}

func writeClip(path string) error {
	// The usual picture would be below the minimum size of some hardware decoders.
	picture := image.NewRGBA(image.Rect(0, 0, 2*width, 2*height))
	encoder, err := ffmpeg.NewEncoder(path, picture.Rect.Size(), 25, false)
	if err != nil {
		return err
	}
	for number := 0; number < 3 && err == nil; number++ {
		for i := range picture.Pix {
			picture.Pix[i] = uint8(level(number, i%4, i%picture.Stride/4, i/picture.Stride))
		}
		err = encoder.Write(picture, float64(number)/25)
	}
	return cmp.Or(err, encoder.Close())
}

func (t *routeTest) read(clip string, decoder source.Decoder) (pipeline.Items[*interop.Frame], source.Route, error) {
	opener, err := source.NewOpener(t.device, source.Config{Decoder: decoder})
	if err != nil {
		return nil, source.Route{}, err
	}
	defer opener.Close()
	reader, err := opener.Open(t.ctx, source.Input{Path: clip})
	if err != nil {
		return nil, source.Route{}, err
	}
	defer reader.Close()
	if codec := reader.Info().Codec; codec != "h264" {
		err := fmt.Errorf("this FFmpeg can make only a clip of %s, whose decoders need not agree", codec)
		return nil, source.Route{}, unavailable{err}
	}
	var frames pipeline.Items[*interop.Frame]
	for frame, err := range reader.Frames() {
		if err != nil {
			return frames, reader.Route(), err
		}
		frames = append(frames, frame)
	}
	return frames, reader.Route(), nil
}
