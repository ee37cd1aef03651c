package compute

import "slices"

// Mirror is the host's view of device memory. If the host can reach that memory, the view is the memory itself.
// Otherwise it is a copy in pinned memory.
type Mirror struct {
	// Bytes holds the contents once the work given to Fetch has finished.
	Bytes []byte

	device         *Device
	buffer, pinned *Buffer
}

// Mirror returns a view of a buffer's first size bytes. The buffer must outlive the view.
func (d *Device) Mirror(buffer *Buffer, size int) (*Mirror, error) {
	m := &Mirror{device: d, buffer: buffer}
	if buffer.Host != nil {
		m.Bytes = buffer.Host[:size:size]
		return m, nil
	}
	pinned, err := d.pinned.Get(size)
	if err != nil {
		return nil, err
	}
	m.pinned = pinned
	m.Bytes = pinned.Host[:size:size]
	return m, nil
}

// Fetch queues the copy to the host, if the view is a copy.
func (m *Mirror) Fetch(w *Work) {
	if m.pinned != nil {
		m.device.downloaded.Add(int64(len(m.Bytes)))
		w.Do(func(q Queue) error { return q.Download(m.pinned, m.buffer, len(m.Bytes)) })
	}
}

// Store queues the copy to the device, if the view is a copy.
func (m *Mirror) Store(w *Work) {
	if m.pinned != nil {
		m.device.uploaded.Add(int64(len(m.Bytes)))
		w.Do(func(q Queue) error { return q.Upload(m.buffer, m.pinned, len(m.Bytes)) })
	}
}

// Close ends the view. No queued copy may still use the view.
func (m *Mirror) Close() {
	if m.pinned != nil {
		m.device.pinned.Put(m.pinned)
	}
	m.Bytes, m.pinned = nil, nil
}

// Read submits the work and waits for it. If the work succeeds, Read calls use with the first size bytes of a buffer,
// which may be the work's own scratch memory. The bytes are valid only during that call.
func (w *Work) Read(buffer *Buffer, size int, use func(bytes []byte)) error {
	var mirror *Mirror
	w.Do(func(Queue) (err error) {
		mirror, err = w.device.Mirror(buffer, size)
		return err
	})
	if mirror != nil {
		mirror.Fetch(w)
		// Deferred calls run last to first, so this runs before the work gives back its scratch memory.
		w.Defer(func() {
			defer mirror.Close()
			if w.err == nil {
				use(mirror.Bytes)
			}
		})
	}
	_ = w.Submit() // Wait returns the same failure.
	return w.Wait()
}

// Fetch submits the work, waits for it, and returns a copy of the first size bytes of a buffer.
func (w *Work) Fetch(buffer *Buffer, size int) ([]byte, error) {
	var copied []byte
	err := w.Read(buffer, size, func(bytes []byte) { copied = slices.Clone(bytes) })
	return copied, err
}
