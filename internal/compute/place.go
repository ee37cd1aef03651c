package compute

import (
	"cmp"
	"fmt"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
)

// Placed tells a kernel where to find a region: Offset bytes from Base, or at that address if Base is nil.
// Unless it is Loose, Offset and Pitch are multiples of Alignment, and each row can be read up to the next such
// multiple. For an image, Base is the image and a row's pitch is 1.
type Placed struct {
	Base   *Buffer
	Offset uint64
	Pitch  int
	Loose  bool
}

// Alignment is the most that a kernel loads at once.
const Alignment = 8

// The ways in which a region reaches a device.
const (
	ZeroCopy   = "zero-copy"
	DeviceCopy = "device-copy"
	Upload     = "upload"
	Download   = "download"
)

// Bridge brings another back end's memory to a device without passing through the host.
type Bridge interface {
	// From is the device whose memory it takes.
	From() *Device
	// Import copies regions into one buffer of the given size, at their places, for the length of the work.
	Import(w *Work, regions []Region, places []Placed, size int) *Buffer
	Close()
}

// SetBridge gives the device a bridge, which it then owns. It reports false if there is one already.
func (d *Device) SetBridge(bridge Bridge) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bridge != nil {
		return false
	}
	d.bridge = bridge
	return true
}

// Bridge returns the device's bridge, or nil.
func (d *Device) Bridge() Bridge {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.bridge
}

// Reach says how the memory of another device, or of the host if that is nil, gets to this one's kernels.
// Place takes every way but Download, which is left to the memory's producer.
func (d *Device) Reach(from *Device) string {
	switch {
	case from == nil && !d.traits.ReadsHost:
		return Upload
	case from == nil, from.traits.Context == d.traits.Context:
		return ZeroCopy
	case d.Bridge() != nil && d.Bridge().From().traits.Context == from.traits.Context:
		return DeviceCopy
	}
	return Download
}

// Place makes regions readable by the kernels that the work goes on to launch. Regions that came by the same way
// share a Base.
func (w *Work) Place(regions []Region) []Placed {
	places := make([]Placed, len(regions))
	var uploads, imports arena
	var lastReady Event
	guards := map[*Guard]bool{}
	for i, r := range regions {
		from := r.Memory.device
		switch way := w.device.Reach(from); {
		case r.Memory.object != nil && way == ZeroCopy:
			places[i] = w.placeObject(r, guards)
		case way == ZeroCopy && (r.aligned() || from != nil || r.Packing > pixel.Words):
			places[i] = Placed{Offset: uint64(r.Memory.address) + uint64(r.Offset), Pitch: r.Pitch, Loose: !r.aligned()}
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
		if !w.device.traits.ReadsHost {
			w.device.uploaded.Add(int64(uploads.size))
		}
		uploads.settle(places, w.Upload(uploads.size, uploads.fill), w.device.traits.Kind == CUDA || w.device.traits.ReadsHost)
	}
	if imports.size > 0 && w.err == nil {
		imports.settle(places, w.device.Bridge().Import(w, imports.regions, imports.places, imports.size), false)
	}
	return places
}

// Upload copies regions of host memory to a new buffer, which is the caller's to Recycle. Their places are plain addresses.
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
	if err := cmp.Or(w.Submit(), w.Wait()); err != nil {
		d.Recycle(buffer)
		return nil, nil, err
	}
	d.uploaded.Add(int64(all.size))
	places := make([]Placed, len(regions))
	all.settle(places, buffer, true)
	return buffer, places, nil
}

func (w *Work) placeObject(r Region, guards map[*Guard]bool) Placed {
	object := r.Memory.object
	if object.Guard != nil && !guards[object.Guard] {
		guards[object.Guard] = true
		object.Guard.Use(w)
	}
	if object.Image != nil {
		return Placed{Base: &object.Buffer, Pitch: 1, Loose: true}
	}
	return Placed{Base: &object.Buffer, Offset: uint64(r.Offset), Pitch: r.Pitch, Loose: !r.aligned()}
}

func (r Region) aligned() bool {
	lastRowFits := r.Offset+(r.Rows-1)*r.Pitch+RoundUp(r.RowBytes, Alignment) <= r.Memory.size
	start := r.Memory.address
	if r.Memory.object != nil && r.Memory.object.Pointer {
		start = r.Memory.object.Handle
	}
	return (start+uintptr(r.Offset))%Alignment == 0 && r.Pitch%Alignment == 0 && lastRowFits
}
