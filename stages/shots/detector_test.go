package shots

import (
	"fmt"
	"image"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// change is a transition, with the first and the last second at which it may be placed.
type change struct {
	transition Transition
	from, to   float64
}

func TestChangesAtEachFrameRate(t *testing.T) {
	a, b, black, white := view(1), view(2), flat(0), flat(255)
	cut, fade := []change{{Cut, 2, 2}}, []change{{Fade, 1.5, 2.5}}
	for name, c := range map[string]struct {
		film film
		want []change
	}{
		"cut":                   {a.then(2, 2, b), cut},
		"dark letterboxed cut":  {a.then(2, 2, b).lit(0.15, 0).letterboxed(), cut},
		"cut between colours":   {flat(40).then(2, 2, flat(160)), cut},
		"cut to black":          {a.then(2, 2, black), cut},
		"cut from black":        {black.then(2, 2, a), cut},
		"black between cuts":    {a.then(1, 1, black).then(2, 2, b), []change{{Cut, 1, 1}, {Cut, 2, 2}}},
		"flash at a cut":        {a.then(2, 2, white).then(2.1, 2.1, b), []change{{Cut, 2, 2.2}}},
		"dissolve":              {a.then(1.6, 2.4, b), []change{{Dissolve, 1.6, 2.4}}},
		"long dissolve":         {a.then(0.5, 3.5, b), []change{{Dissolve, 1, 3}}},
		"fade through black":    {a.then(1, 1.8, black).then(2.2, 3, b), fade},
		"fade to the same view": {a.then(1.4, 2, black).then(2, 2.6, a), fade},
		"letterboxed white":     {a.then(1.4, 2, white).then(2, 2.6, b).letterboxed(), fade},
		"fade out and cut":      {a.then(1.2, 2, black).then(2, 2, b), fade},
		"fade to a long black":  {a.then(1.2, 2, black), fade},
		"fade in and out":       {black.then(0, 1, a).then(3, 3.9, black), nil},
		"white flash":           {a.then(2, 2, white).then(2.1, 2.1, a), nil},
		"decaying flash":        {a.then(2, 2, a.lit(1, 170)).then(2, 2.3, a), nil},
		"light switch":          {a.then(2, 2, a.lit(0.35, 0)), nil},
		"dimmer":                {a.then(1, 2, a.lit(0.3, 0)).then(2.4, 3, a), nil},
		"pan":                   {a.panned(20), nil},
		"nothing but black":     {black, nil},
	} {
		for _, rate := range []float64{5, 30} {
			t.Run(fmt.Sprint(name, " at ", rate), func(t *testing.T) {
				found := detect(t, NewDetector(nil), c.film, rate, 4, nil)
				require.Len(t, found, len(c.want)+1)
				assert.Equal(t, Start, found[0].Transition)
				for i, want := range c.want {
					assert.Equal(t, want.transition, found[i+1].Transition)
					assert.InDelta(t, (want.from+want.to)/2, found[i+1].First.Time.Seconds(), (want.to-want.from)/2+1e-6)
				}
			})
		}
	}
}

func TestMotionIsMeasuredBySecond(t *testing.T) {
	for _, rate := range []float64{10, 30} {
		scene := &motion.Scene{Shift: [2]float64{-120 / rate, 0}, Zoom: 1, Activity: 0.2}
		found := detect(t, NewDetector(nil), view(1).panned(12), rate, 2, func(s *Sample) { s.Scene = scene })
		require.Len(t, found, 1)
		assert.InDelta(t, 0.25, found[0].CameraMotion, 1e-6)
		assert.InDelta(t, 0.2, found[0].Activity, 1e-6)
	}
}

func TestACutThatOnlyTheMotionSearchSees(t *testing.T) {
	found := detect(t, NewDetector(nil), flat(100), 10, 2, func(s *Sample) {
		s.Scene = &motion.Scene{Zoom: 1, CutScore: 0.1}
		if s.Number == 12 {
			s.Scene = &motion.Scene{Zoom: 1, CutScore: 0.9, Cut: true}
		}
	})
	require.Len(t, found, 2)
	assert.Equal(t, 12, found[1].First.Number)
}

func TestAGapStartsAShot(t *testing.T) {
	found := detect(t, NewDetector(nil), view(1), 10, 3, func(s *Sample) {
		s.GapsSoFar, s.DroppedSoFar = s.Number/20, s.Number/7
	})
	require.Len(t, found, 2)
	assert.Equal(t, Start, found[1].Transition)
	assert.Equal(t, []int{20, 2, 2}, []int{found[1].First.Number, found[0].First.Dropped, found[1].First.Dropped})
}

func TestBadSamplesAreErrors(t *testing.T) {
	_, err := NewDetector(nil).Add(Sample{})
	require.ErrorContains(t, err, "thumbnail")
	_, err = NewDetector(func(*interop.Frame) (*image.RGBA, error) { return nil, nil }).Add(flat(0).sample(0, 0))
	require.ErrorContains(t, err, "frame")
}

// heldFrames gives samples their frames, and counts the frames that the detector holds.
type heldFrames struct {
	now, most int
	last      *interop.Frame
}

func (h *heldFrames) attach(s *Sample) {
	h.releaseLast()
	h.most = max(h.most, h.now)
	h.now++
	s.Frame = &interop.Frame{Stamp: s.Stamp, OnRelease: func() { h.now-- }}
	h.last = s.Frame
}

func (h *heldFrames) releaseLast() {
	if h.last != nil {
		h.last.Release()
	}
}

func renderNothing(*interop.Frame) (*image.RGBA, error) { return new(image.RGBA), nil }

func TestPicturesAreClearOfTransitions(t *testing.T) {
	f := view(1).then(2, 3, view(2)).then(5, 6, flat(0)).then(6, 7.5, view(3))
	var held heldFrames
	found := detect(t, NewDetector(renderNothing), f, 50, 10, held.attach)
	held.releaseLast()
	require.Len(t, found, 3)
	for i, clear := range [][2]int{{0, 100}, {150, 250}, {370, 500}} {
		assert.InDelta(t, (clear[0]+clear[1])/2, found[i].PictureFrame, float64(clear[1]-clear[0])/2)
	}
	assert.LessOrEqual(t, held.most, 14)
	assert.Zero(t, held.now)
}

// Whatever the pictures and the timestamps, the shots tile the input, each has a picture of its own, and the detector's
// memory and delay stay bounded.
func TestRandomEdits(t *testing.T) {
	films := []film{view(1), view(2), view(3).panned(30), view(1).lit(0.05, 0), flat(0), flat(255)}
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 2))
		f := films[0]
		for at := 0.0; at < 12; at += random.ExpFloat64() / 2 {
			f = f.then(at, at+float64(random.IntN(2))*random.Float64(), films[random.IntN(len(films))])
		}
		var held heldFrames
		var clock time.Duration
		d := NewDetector(renderNothing)
		found := detect(t, d, f, []float64{1, 8, 25}[seed%3], 12, func(s *Sample) {
			if seed%2 == 1 {
				clock += time.Duration(random.NormFloat64()*1e8) + 5e7
				s.Time = clock
			}
			held.attach(s)
			if seed%6 == 2 && d.end() > 0 {
				require.Less(t, d.seconds(d.counted, d.end()-1), 4.3)
				require.Less(t, len(d.frames), 5*25)
			}
		})
		held.releaseLast()
		assert.Zero(t, held.now)
		for _, shot := range found {
			require.NotNil(t, shot.Picture, "seed %d, frame %d", seed, shot.First.Number)
			assert.True(t, shot.First.Number <= shot.PictureFrame && shot.PictureFrame < shot.EndFrame)
		}
	}
}

// BenchmarkDetector gives the host's time for a frame of moving footage, with a dissolve every four seconds.
func BenchmarkDetector(b *testing.B) {
	f := view(1).panned(8).then(1, 2, view(2).panned(4)).then(5, 6, view(1).panned(8))
	samples := make([]Sample, 200)
	for i := range samples {
		samples[i] = f.sample(i, float64(i)/25)
		samples[i].Scene = &motion.Scene{Shift: [2]float64{-2.4, 0}, Zoom: 1}
	}
	d := NewDetector(nil)
	for i := 0; b.Loop(); i++ {
		sample := samples[i%len(samples)]
		sample.Time = time.Duration(i) * time.Second / 25
		_, err := d.Add(sample)
		require.NoError(b, err)
	}
}
