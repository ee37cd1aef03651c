package compute

// StartMap begins to bring the array to the host, and does not wait. The bytes are valid once the returned work, which
// may be nil, has finished. An array has one mapping at a time.
func (a *Array) StartMap(read, write bool) ([]byte, *Work, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkUnmapped(); err != nil {
		return nil, nil, err
	}
	mirror, err := a.device.Mirror(a.buffer, a.size)
	if err != nil {
		return nil, nil, err
	}
	if read && a.buffer.Host == nil {
		if err := a.submitNext(a.device.BeginDownload(), mirror.Fetch); err != nil {
			mirror.Close()
			return nil, nil, err
		}
	}
	a.mirror = mirror
	a.writeBack = write
	return mirror.Bytes, a.ready, nil
}

// Mapped returns an error unless bytes are those of the current mapping.
func (a *Array) Mapped(bytes []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkMapped(); err != nil {
		return err
	}
	if &a.mirror.Bytes[0] != &bytes[0] {
		return ErrNotMapped
	}
	return nil
}

// checkMapped returns an error if the array is released or not mapped. The caller holds a.mu.
func (a *Array) checkMapped() error {
	switch {
	case !a.owners.Live():
		return errArrayReleased
	case a.mirror == nil:
		return ErrNotMapped
	}
	return nil
}

// Unmap ends the mapping. If the mapping was writable, Unmap queues the copy back to the device. Otherwise it waits for
// the copy to the host, which may still be writing to the mirror.
func (a *Array) Unmap() error {
	a.mu.Lock()
	if err := a.checkMapped(); err != nil {
		a.mu.Unlock()
		return err
	}
	mirror := a.mirror
	a.mirror = nil
	if a.writeBack {
		defer a.mu.Unlock()
		w := a.device.Begin()
		w.Defer(mirror.Close)
		return a.submitNext(w, mirror.Store)
	}
	ready := a.ready
	a.mu.Unlock()

	defer mirror.Close()
	return ready.Wait()
}
