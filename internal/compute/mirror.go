package compute

import "slices"

// Mirror is the host's view of device memory: the memory itself where the host can reach it, and a pinned copy
// elsewhere.
type Mirror struct {
	// Bytes holds the contents once the work given to Fetch has finished.
	Bytes []byte

	device         *Device
	buffer, pinned *Buffer
}

// Mirror returns a view of a buffer's first size bytes. The buffer must outlive it.
func (d *Device) Mirror(buffer *Buffer, size int) (*Mirror, error) {
	m := &Mirror{device: d, buffer: buffer}
	if buffer.Host != nil {
		m.Bytes = buffer.Host[:size:size]
		return m, nil
	}
	var err error
	if m.pinned, err = d.pinned.Get(size); err != nil {
		return nil, err
	}
	m.Bytes = m.pinned.Host[:size:size]
	return m, nil
}

// Fetch queues the copy to the host, if one is needed.
func (m *Mirror) Fetch(w *Work) {
	if m.pinned != nil {
		m.device.downloaded.Add(int64(len(m.Bytes)))
		w.Do(func(q Queue) error { return q.Download(m.pinned, m.buffer, len(m.Bytes)) })
	}
}

// Store queues the copy to the device, if one is needed.
func (m *Mirror) Store(w *Work) {
	if m.pinned != nil {
		m.device.uploaded.Add(int64(len(m.Bytes)))
		w.Do(func(q Queue) error { return q.Upload(m.buffer, m.pinned, len(m.Bytes)) })
	}
}

// Close ends the view. No queued copy may still use it.
func (m *Mirror) Close() {
	if m.pinned != nil {
		m.device.pinned.Put(m.pinned)
	}
	m.Bytes, m.pinned = nil, nil
}

// Fetch submits the work, waits for it, and returns a copy of a buffer's first bytes as the work left them.
func (w *Work) Fetch(buffer *Buffer, size int) (bytes []byte, err error) {
	var mirror *Mirror
	w.Do(func(Queue) (err error) {
		mirror, err = w.device.Mirror(buffer, size)
		return err
	})
	if mirror != nil {
		mirror.Fetch(w)
		// This runs before the work gives back what it borrowed.
		w.Defer(func() {
			bytes = slices.Clone(mirror.Bytes)
			mirror.Close()
		})
	}
	_ = w.Submit() // Wait returns its failure
	if err := w.Wait(); err != nil {
		return nil, err
	}
	return bytes, nil
}
