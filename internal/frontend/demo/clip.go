// Package demo makes the clip that `vidinfer demo` runs on, so that it needs no download.
package demo

import (
	"context"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"math"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
)

// The clip's size, length and frame rate.
const (
	Width  = 1280
	Height = 720
	Frames = 150
	Rate   = 30
	// panSpeed is in pixels a frame.
	panSpeed = 2
)

// WriteClip writes a camera's slow pan over a landscape, with three balls in flight.
func WriteClip(ctx context.Context, path string) error {
	encoder, err := ffmpeg.NewEncoder(path, image.Pt(Width, Height), Rate, false)
	if err != nil {
		return err
	}
	scenery := landscape(Width+panSpeed*Frames, Height)
	picture := image.NewRGBA(image.Rect(0, 0, Width, Height))
	balls := []*image.RGBA{
		ball(70, color.RGBA{230, 60, 50, 255}),
		ball(55, color.RGBA{250, 200, 40, 255}),
		ball(45, color.RGBA{140, 70, 220, 255}),
	}
	for n := 0; n < Frames && err == nil; n++ {
		t := float64(n) / Rate
		draw.Draw(picture, picture.Rect, scenery, image.Pt(panSpeed*n, 0), draw.Src)
		for i, b := range balls {
			phase := 2.1 * float64(i)
			at := image.Pt(int(560+480*math.Sin(0.7*t+phase)), int(110+190*float64(i)+70*math.Sin(2.3*t+phase)))
			draw.Draw(picture, b.Rect.Add(at), b, image.Point{}, draw.Over)
		}
		err = errors.Join(encoder.Write(picture, t), context.Cause(ctx))
	}
	return errors.Join(err, encoder.Close())
}

// grain returns smooth value noise from −1 to 1, with features about one unit across.
func grain(x, y float64) float64 {
	corner := func(i, j float64) float64 {
		h := uint32(int32(i))*0x9E3779B1 ^ uint32(int32(j))*0x85EBCA77
		h = (h ^ h>>15) * 0x2C1B3C6D
		return float64(h>>16)/32768 - 1
	}
	i, j := math.Floor(x), math.Floor(y)
	u, v := x-i, y-j
	return (corner(i, j)*(1-u)+corner(i+1, j)*u)*(1-v) + (corner(i, j+1)*(1-u)+corner(i+1, j+1)*u)*v
}

func shade(c color.RGBA, light float64) color.RGBA {
	scale := func(v uint8) uint8 { return uint8(min(float64(v)*light, 255)) }
	return color.RGBA{scale(c.R), scale(c.G), scale(c.B), 255}
}

func landscape(width, height int) *image.RGBA {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for x := range width {
		u := float64(x)
		// The rows at which the mountains and the hills begin.
		mountains := 270 + 90*grain(u/190, 0) + 18*grain(u/35, 5)
		hills := 480 + 50*grain(u/300, 9)
		for y := range height {
			v := float64(y)
			c, roughness := color.RGBA{uint8(90 + v/4), uint8(150 + v/6), 225, 255}, 0.03
			if v > hills {
				c, roughness = color.RGBA{80, 150, 70, 255}, 0.16
			} else if v > mountains {
				c, roughness = color.RGBA{110, 115, 135, 255}, 0.14
			}
			picture.SetRGBA(x, y, shade(c, 1+roughness*(grain(u/40, v/22)+grain(u/7, v/5))))
		}
	}
	return picture
}

func ball(radius int, c color.RGBA) *image.RGBA {
	picture := image.NewRGBA(image.Rect(0, 0, 2*radius, 2*radius))
	for y := range 2 * radius {
		for x := range 2 * radius {
			u, v := float64(x-radius)/float64(radius), float64(y-radius)/float64(radius)
			if math.Hypot(u, v) < 1 {
				picture.SetRGBA(x, y, shade(c, 1.1-0.4*math.Hypot(u+0.4, v+0.4)+0.18*grain(8*u, 8*v)))
			}
		}
	}
	return picture
}
