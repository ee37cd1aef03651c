package scan

import "errors"

// Source describes a grid of numbers that each anchor has, such as a mask's logits, or one row of key points.
type Source struct {
	// Values has each anchor's grid in its columns, row by row. If Coefficients is above 0, Values has that number of
	// weights instead, and the grid is the weighted sum of the picture's prototypes.
	Values View
	// Prototypes has an anchor for each prototype, and a column for each cell.
	Prototypes   View
	Coefficients int32
	// Width is the number of cells in a row of the grid.
	Width int32
}

// Window is a rectangle of one anchor's grid. It is not empty.
type Window struct {
	// Row is the picture's place in the batch.
	Row, Anchor              int32
	Left, Top, Width, Height int32
	// offset is the place of the window's first number among the numbers of all windows.
	offset int32
}

func (w Window) count() int { return int(w.Width) * int(w.Height) }

// maxGathered limits a batch's windows to 2 GiB in all.
const maxGathered = 1 << 29

// Gather returns the numbers in each window, row by row. Only those numbers are computed, and come to the host.
func (o *Outputs) Gather(source Source, windows []Window) ([][]float32, error) {
	total := 0
	for i := range windows {
		windows[i].offset = int32(total)
		total += windows[i].count()
	}
	var values []float32
	var err error
	switch {
	case total > maxGathered:
		err = errors.New("the masks of one batch would take over 2 GiB: raise the threshold")
	case total > 0 && o.tensors != nil:
		values, err = o.gatherWithKernel(source, windows, total)
	case total > 0:
		values = o.gatherOnHost(source, windows, total)
	}
	if err != nil {
		return nil, err
	}
	gathered := make([][]float32, len(windows))
	for i, w := range windows {
		gathered[i] = values[w.offset:][:w.count():w.count()]
	}
	return gathered, nil
}

// gatherOnHost is the reference implementation of the kernel gather.
func (o *Outputs) gatherOnHost(source Source, windows []Window, total int) []float32 {
	gathered := make([]float32, total)
	values, prototypes := o.values(source.Values), o.values(source.Prototypes)
	coefficients := make([]float32, source.Coefficients)
	for _, w := range windows {
		source.Values.read(coefficients, values, w.Row, w.Anchor)
		for y := range w.Height {
			line := gathered[w.offset+y*w.Width:][:w.Width]
			firstCell := int((w.Top+y)*source.Width + w.Left)
			if source.Coefficients == 0 {
				cells := source.Values.FromColumn(firstCell)
				cells.read(line, values, w.Row, w.Anchor)
			}
			cells := source.Prototypes.FromColumn(firstCell)
			for k, coefficient := range coefficients {
				prototype := prototypes[cells.index(w.Row, int32(k)):]
				for x := range line {
					line[x] += coefficient * prototype[x*int(cells.columnStride)]
				}
			}
		}
	}
	return gathered
}
