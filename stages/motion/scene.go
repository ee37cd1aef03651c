package motion

import (
	"errors"
	"image"
	"math"
	"math/cmplx"
	"sync"

	"github.com/vidinfer/vidinfer/interop"
)

const defaultCutThreshold = 0.6

// Scene describes what moved from a reference to the current picture. At a cut, only Cut and CutScore are meaningful.
type Scene struct {
	// Shift is how far the whole scene moved at the picture's centre, in pixels, rightward and downward.
	Shift [2]float64
	// Rotation is clockwise, in degrees. Zoom is above 1 when things grow.
	Rotation, Zoom float64
	// Regions are the areas that move differently from the scene as a whole, the largest first.
	Regions []Region
	// Activity is the fraction of the searched macroblocks that belong to Regions.
	Activity float64
	// CutScore is 0 where the reference predicts the picture perfectly, and 1 where the reference is of no help.
	CutScore float64
	// Cut reports whether CutScore reaches Config.CutThreshold.
	Cut bool
}

// Pair is a frame, the previous frame that it was searched against, and what moved between the two.
type Pair struct {
	Previous, Current *interop.Frame
	// Scene is the zero value under Config.NoScenes.
	Scene Scene
}

// Stamp returns the current frame's stamp.
func (p Pair) Stamp() interop.Stamp { return p.Current.Stamp }

// Position returns the input and the frame number of the current frame, by which pipeline.Join matches results.
func (p Pair) Position() (input, number int) { return p.Current.Position() }

// Region is an area that moves relative to the camera.
type Region struct {
	// Box is in the pixels of the current picture.
	Box image.Rectangle
	// Velocity is the motion from the reference to the current picture, in pixels, with the camera's motion removed.
	Velocity [2]float64
}

// readScenes waits for the summary, and turns it into a scene for each request.
func (r *Result) readScenes(cutThreshold float64) ([]Scene, error) {
	if r.summary == nil {
		return nil, errors.New("scenes need a forward reference, and a config without NoScenes")
	}
	summary, err := r.summary.Map(interop.Read)
	if err != nil {
		return nil, err
	}
	b := r.batch
	cameras, allLines := b.splitSummary(summary)
	scenes := make([]Scene, len(cameras))
	// In noisy footage, joining a pair's runs into regions takes longer than a GPU's search, so pairs run in parallel.
	var joining sync.WaitGroup
	for i := range scenes {
		lines := allLines[i*int(b.rows):][:b.rows]
		searched := b.pairs[i].regionSize()
		score := cutScore(lines, searched)
		scenes[i] = Scene{Zoom: 1, CutScore: score, Cut: score >= cutThreshold}
		if !scenes[i].Cut {
			scenes[i].setCamera(b.plan, cameras[i])
			joining.Go(func() { scenes[i].setRegions(b.plan, lines, searched) })
		}
	}
	joining.Wait()
	return scenes, r.summary.Unmap()
}

// cutScore returns the fraction of a pair's evidence that suggests a cut. searched counts the pair's macroblocks.
func cutScore(lines []line, searched int) float64 {
	// Every block adds a little evidence against a cut, so that a single object in a flat picture cannot decide.
	const priorPerBlock = 8
	unlike, evidence := 0.0, priorPerBlock*float64(searched)
	for _, l := range lines {
		unlike += float64(l.unlike)
		evidence += float64(l.evidence)
	}
	return unlike / evidence
}

// setCamera converts a camera, which maps the current picture back to the reference, into the scene's forward motion.
func (s *Scene) setCamera(p *plan, c camera) {
	const (
		pixel          = wholePixel << 16 // in the camera's fixed point
		halfMacroblock = 8
	)
	// With points as complex numbers about the grid's centre, a point that is now at z was at back×z + offset.
	back := 1 + complex(float64(c.zoom), float64(c.turn))/pixel/halfMacroblock
	if back == 0 {
		return
	}
	offset := complex(float64(c.x), float64(c.y)) / pixel
	// Partial macroblocks put the picture's centre a little above and to the left of the grid's centre.
	centre := complex(float64(p.width-16*p.columns), float64(p.height-16*p.rows)) / 2
	shift := (centre-offset)/back - centre
	s.Shift = [2]float64{real(shift), imag(shift)}
	s.Rotation = 0 - cmplx.Phase(back)*180/math.Pi // negation would give a still camera −0
	s.Zoom = 1 / cmplx.Abs(back)
}
