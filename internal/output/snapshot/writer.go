// Package snapshot names the files of events, and writes their JPEG pictures in the background.
package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	quality = 88
	// maxWaiting and maxWaitingBytes bound the pictures that have not been written yet.
	maxWaiting      = 1024
	maxWaitingBytes = 256 << 20
	maxWorkers      = 4
)

var errTooMany = errors.New("they come faster than they can be written")

// Picture is a snapshot that waits to be written.
type Picture struct {
	Path string
	// Draw makes the image, on another goroutine.
	Draw func() image.Image
	// Bytes is the memory that Draw holds, without any that it shares with the picture before.
	Bytes int
}

// Writer encodes and writes pictures. A failure loses one picture, and stops nothing.
type Writer struct {
	job     context.Context
	onFault func(error)
	waiting chan Picture
	room    *semaphore.Weighted
	workers sync.WaitGroup

	// mu guards the remaining fields.
	mu             sync.Mutex
	asked, written int
	firstFault     error
	isFailing      bool
}

// NewWriter starts the workers. onFault is called when pictures start to fail, and with nil when one is written again.
// Close must follow.
func NewWriter(ctx context.Context, onFault func(error)) *Writer {
	w := &Writer{
		job: ctx, onFault: onFault, waiting: make(chan Picture, maxWaiting), room: semaphore.NewWeighted(maxWaitingBytes),
	}
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		w.workers.Go(w.work)
	}
	return w
}

// Add queues a picture, and reports whether it did. A live input's picture is lost if there is no room, and a file's
// picture waits.
func (w *Writer) Add(p Picture, isLive bool) bool {
	// Every picture takes some room, so that the channel is never full.
	p.Bytes = min(max(p.Bytes, maxWaitingBytes/maxWaiting), maxWaitingBytes)
	if !w.room.TryAcquire(int64(p.Bytes)) && (isLive || w.room.Acquire(w.job, int64(p.Bytes)) != nil) {
		w.Lose(errTooMany)
		return false
	}
	w.countAsked()
	w.waiting <- p
	return true
}

// Lose counts a picture that could not be made.
func (w *Writer) Lose(cause error) {
	w.countAsked()
	w.record(cause)
}

func (w *Writer) countAsked() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked++
}

func (w *Writer) work() {
	for p := range w.waiting {
		w.record(write(p))
		w.room.Release(int64(p.Bytes))
	}
}

func (w *Writer) record(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.written++
	}
	w.firstFault = cmp.Or(w.firstFault, err)
	// A writer that is behind has not recovered until it has caught up.
	if isFailing := err != nil || w.isFailing && len(w.waiting) > 0; isFailing != w.isFailing {
		w.isFailing = isFailing
		w.onFault(err)
	}
}

// write gives the file its name only when it is whole.
func write(p Picture) error {
	var encoded bytes.Buffer
	if err := jpeg.Encode(&encoded, p.Draw(), &jpeg.Options{Quality: quality}); err != nil {
		return err
	}
	folder, name := filepath.Split(p.Path)
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	hidden := filepath.Join(folder, "."+name)
	err := os.WriteFile(hidden, encoded.Bytes(), 0o666)
	if err == nil {
		err = os.Rename(hidden, p.Path)
	}
	if err != nil {
		_ = os.Remove(hidden) // it may never have been made
	}
	return err
}

// Close waits for the pictures, until the context ends. It fails if any were lost.
func (w *Writer) Close(ctx context.Context) error {
	close(w.waiting)
	finished := make(chan struct{})
	go func() {
		w.workers.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-ctx.Done():
	}
	for range w.waiting { // the workers then end with the pictures that they have begun
		continue
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if lost := w.asked - w.written; lost > 0 {
		return fmt.Errorf("%d of %d snapshots were not written: %w", lost, w.asked, cmp.Or(w.firstFault, ctx.Err()))
	}
	return nil
}
