package compute

// CopyToHost copies a whole plane into host rows that are pitch bytes apart, and returns when the copy is complete. It
// first waits for the fence, which may be nil, and for the memory's own ready event.
func (r Region) CopyToHost(to []byte, pitch int, fence Waiter) error {
	device := r.Memory.device
	if device == nil {
		if fence != nil {
			if err := waitOnHost(fence); err != nil {
				return err
			}
		}
		r.copyRows(to, pitch, r.Memory.host[r.Offset:])
		return nil
	}

	// The kernel queue orders the copy after everything that a kernel which read the plane would be ordered after.
	w := device.Begin()
	if fence != nil {
		w.Await(fence, device)
	}
	if r.Memory.object != nil {
		return w.downloadObject(r, to, pitch)
	}
	return w.downloadAddress(r, to, pitch)
}

// downloadAddress copies the bytes from the start of the region's first row to the end of its last row.
func (w *Work) downloadAddress(r Region, to []byte, pitch int) error {
	if ready := r.Memory.ready; ready != nil {
		w.Do(func(q Queue) error { return q.After(ready) })
	}
	span := &Buffer{Handle: r.Memory.address + uintptr(r.Offset), Size: (r.Rows-1)*r.Pitch + r.RowBytes}
	return w.Read(span, span.Size, func(bytes []byte) { r.copyRows(to, pitch, bytes) })
}

// downloadObject has a kernel read the samples, and packs them again on the host. Unlike a plain transfer, this works
// for every OpenCL object: images, tiled or compressed surfaces, and buffers that the host may not access.
func (w *Work) downloadObject(r Region, to []byte, pitch int) error {
	unpacked := w.Unpack(r)[0]
	return w.Read(unpacked.Base, unpacked.Pitch*r.Rows, func(bytes []byte) {
		for y := range r.Rows {
			row := to[y*pitch:]
			for i, sample := range Cast[uint16](bytes[y*unpacked.Pitch:][:unpacked.Pitch]) {
				r.Packing.Set(row, i, int(sample))
			}
		}
	})
}
