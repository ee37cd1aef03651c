package picture

import (
	"image"
	"image/png"
	"io"
	"math"

	"golang.org/x/image/draw"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	maxCells    = 64
	maxCellSide = 640
)

// Sheet is a contact sheet of evenly spaced frames. When it is full it drops every other frame, so it needs neither the
// number of frames in advance nor more memory for a longer video. The zero value is an empty sheet.
type Sheet struct {
	cells []*image.RGBA
	// halvings counts the times that the sheet was full. It keeps one frame in 2^halvings.
	halvings int
}

// Add offers the sheet a tensor's row. Rows are numbered from 0, and must come in order.
func (s *Sheet) Add(spec convert.Spec, number int, row []byte) {
	if number%(1<<s.halvings) != 0 {
		return
	}
	if len(s.cells) == maxCells {
		for i := range maxCells / 2 {
			s.cells[i] = s.cells[2*i]
		}
		s.cells = s.cells[:maxCells/2]
		s.halvings++
	}
	cell := FromRow(spec, row)
	// A sheet of one frame shows it at full size, so the first cell shrinks only when a second arrives.
	if len(s.cells) > 0 {
		s.cells[0] = thumbnail(s.cells[0])
		cell = thumbnail(cell)
	}
	s.cells = append(s.cells, cell)
}

func thumbnail(whole *image.RGBA) *image.RGBA {
	size := whole.Rect.Size()
	longer := max(size.X, size.Y)
	if longer <= maxCellSide {
		return whole
	}
	small := image.NewRGBA(image.Rect(0, 0, max(size.X*maxCellSide/longer, 1), max(size.Y*maxCellSide/longer, 1)))
	draw.BiLinear.Scale(small, small.Rect, whole, whole.Rect, draw.Src, nil)
	return small
}

// Encode writes the sheet, which must not be empty, as a PNG.
func (s *Sheet) Encode(w io.Writer) error {
	columns := int(math.Ceil(math.Sqrt(float64(len(s.cells)))))
	rows := compute.CeilDiv(len(s.cells), columns)
	cell := s.cells[0].Rect
	sheet := image.NewRGBA(image.Rect(0, 0, columns*cell.Dx(), rows*cell.Dy()))
	draw.Draw(sheet, sheet.Rect, image.Black, image.Point{}, draw.Src)
	for i, frame := range s.cells {
		corner := image.Pt(i%columns*cell.Dx(), i/columns*cell.Dy())
		draw.Draw(sheet, cell.Add(corner), frame, image.Point{}, draw.Src)
	}
	encoder := png.Encoder{CompressionLevel: png.BestSpeed}
	return encoder.Encode(w, sheet)
}
