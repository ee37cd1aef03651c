package shots

import (
	"image"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop"
)

// film gives the level at a place in a thumbnail, at a time in seconds.
type film func(x, y, t float64) float64

// view returns a still picture, which is a sum of waves.
func view(seed uint64) film {
	random := rand.New(rand.NewPCG(seed, 1))
	const side = 128
	var levels [side][side]float64
	for range 12 {
		across, down := float64(random.IntN(41)-20), float64(random.IntN(41)-20)
		phase := 2 * math.Pi * random.Float64()
		for y := range side {
			for x := range side {
				levels[y][x] += 12 * math.Sin(phase+2*math.Pi*(across*float64(x)+down*float64(y))/side)
			}
		}
	}
	return func(x, y, _ float64) float64 {
		left, row := math.Floor(x), &levels[int(y)]
		return 120 + (1-(x-left))*row[int(left)%side] + (x-left)*row[(int(left)+1)%side]
	}
}

func flat(level float64) film { return func(_, _, _ float64) float64 { return level } }

// then mixes into the next film between two times. With equal times it cuts.
func (f film) then(from, to float64, next film) film {
	return func(x, y, t float64) float64 {
		switch {
		case t >= to-1e-6:
			return next(x, y, t)
		case t < from:
			return f(x, y, t)
		}
		share := (t - from) / (to - from)
		return (1-share)*f(x, y, t) + share*next(x, y, t)
	}
}

func (f film) lit(gain, offset float64) film {
	return func(x, y, t float64) float64 { return gain*f(x, y, t) + offset }
}

func (f film) panned(pixelsASecond float64) film {
	return func(x, y, t float64) float64 { return f(x+pixelsASecond*t, y, t) }
}

func (f film) letterboxed() film {
	return func(x, y, t float64) float64 {
		if y < 5 || y >= height-5 {
			return 0
		}
		return f(x, y, t)
	}
}

func (f film) sample(number int, seconds float64) Sample {
	rgb := make([]byte, 0, ThumbnailBytes)
	for y := range height {
		for x := range width {
			level := byte(min(max(f(float64(x), float64(y), seconds)+0.5, 0), 255))
			rgb = append(rgb, level, level, level)
		}
	}
	stamp := interop.Stamp{Number: number, Time: time.Duration(math.Round(seconds * 1e9))}
	return Sample{Stamp: stamp, Thumbnail: rgb, Size: image.Pt(480, 320)}
}

// detect returns the shots of some seconds of a film, after checking that they tile it. change may alter each sample.
func detect(t *testing.T, d *Detector, f film, rate, seconds float64, change func(*Sample)) (found []Shot) {
	frames := int(rate * seconds)
	for i := range frames {
		sample := f.sample(i, float64(i)/rate)
		if change != nil {
			change(&sample)
		}
		ended, err := d.Add(sample)
		require.NoError(t, err)
		found = append(found, ended...)
	}
	ended, err := d.End(frames, time.Duration(seconds*1e9))
	require.NoError(t, err)
	found = append(found, ended...)
	next := 0
	for _, shot := range found {
		require.Equal(t, next, shot.First.Number)
		require.Greater(t, shot.EndFrame, next)
		next = shot.EndFrame
	}
	require.Equal(t, frames, next)
	return found
}
