package compute

import (
	"fmt"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
)

// Alignment is the size in bytes of a kernel's widest load that must be aligned.
const Alignment = 8

// Placed tells a kernel where to find a region.
type Placed struct {
	// The region starts Offset bytes into Base. If Base is nil, Offset is a plain address.
	Base   *Buffer
	Offset uint64
	// Pitch is the distance between rows in bytes. It is 1 if Base is an image.
	Pitch int
	// Unless Loose is set, Offset and Pitch are multiples of Alignment, and each row can be read up to the next multiple.
	Loose bool
}

// Place makes regions readable by the kernels that the work goes on to launch. It copies only the regions that the
// kernels cannot read where they lie. All uploaded regions share a Base, and so do all regions that cross the bridge.
func (w *Work) Place(regions []Region) []Placed {
	var (
		places           = make([]Placed, len(regions))
		uploads, imports arena
		lastReady        Event
		usedGuards       = map[*Guard]bool{}
	)
	for i, r := range regions {
		from := r.Memory.device
		way := w.device.Reach(from)
		// Copying host rows of whole bytes or words aligns them, so that the Plain variant can read them.
		isWorthAligning := from == nil && !r.isAligned() && r.Packing <= pixel.Words
		switch {
		case way == ZeroCopy && r.Memory.object != nil:
			places[i] = w.placeObject(r, usedGuards)
		case way == ZeroCopy && !isWorthAligning:
			places[i] = Placed{Offset: uint64(r.Memory.address) + uint64(r.Offset), Pitch: r.Pitch, Loose: !r.isAligned()}
			// The planes of a frame share their event, and one wait for it is enough.
			if ready := r.Memory.ready; ready != nil && ready != lastReady {
				w.Do(func(q Queue) error { return q.After(ready) })
				lastReady = ready
			}
		case from == nil:
			uploads.add(i, r)
		case way == DeviceCopy && r.Memory.object == nil:
			imports.add(i, r)
		default:
			w.fail(fmt.Errorf("cannot read a surface on %s", from.traits.Name))
		}
	}

	if uploads.size > 0 {
		traits := w.device.traits
		if !traits.ReadsHost {
			w.device.uploaded.Add(int64(uploads.size))
		}
		followsAddresses := traits.Kind == CUDA || traits.ReadsHost
		uploads.assignPlaces(places, w.Upload(uploads.size, uploads.fill), followsAddresses)
	}
	if imports.size > 0 && w.err == nil {
		imported := w.device.Bridge().Import(w, imports.regions, imports.places, imports.size)
		imports.assignPlaces(places, imported, false)
	}
	return places
}

func (w *Work) placeObject(r Region, usedGuards map[*Guard]bool) Placed {
	object := r.Memory.object
	if object.Guard != nil && !usedGuards[object.Guard] {
		usedGuards[object.Guard] = true
		object.Guard.Use(w)
	}
	if object.Image != nil {
		return Placed{Base: &object.Buffer, Pitch: 1, Loose: true}
	}
	return Placed{Base: &object.Buffer, Offset: uint64(r.Offset), Pitch: r.Pitch, Loose: !r.isAligned()}
}

// Upload copies regions of host memory to a new buffer, and waits for the copy. The places are plain addresses. The
// caller must Recycle the buffer.
func (d *Device) Upload(regions []Region) (*Buffer, []Placed, error) {
	var all arena
	for i, r := range regions {
		all.add(i, r)
	}
	buffer, err := d.Alloc(all.size)
	if err != nil {
		return nil, nil, err
	}
	w := d.begin(d.uploads)
	pinned := w.Borrow(d.pinned, all.size)
	w.Do(func(q Queue) error {
		all.fill(pinned.Host[:all.size])
		return q.Upload(buffer, pinned, all.size)
	})
	_ = w.Submit() // Wait returns the same failure.
	if err := w.Wait(); err != nil {
		d.Recycle(buffer)
		return nil, nil, err
	}
	d.uploaded.Add(int64(all.size))
	places := make([]Placed, len(regions))
	all.assignPlaces(places, buffer, true)
	return buffer, places, nil
}
