package ffmpeg

// #include "notes.h"
import "C"

import (
	"fmt"
	"path"
	"runtime"
	"strings"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/redact"
)

// Authorities is the file of those that may vouch for a server, or "" to leave that to FFmpeg.
func Authorities() string { return C.GoString(C.authorities()) }

// VerifyServers has a new demuxer check certificates, given these settings. They alone would not reach a playlist's segments.
func (n Notes) VerifyServers(settings map[string]string) {
	n.c.verifies, settings["tls_verify"] = true, "1"
	if file := Authorities(); file != "" {
		settings["ca_file"] = file
	}
}

// TakeLoss returns the first part of a playlist that has not opened since the last call, which FFmpeg passes over in
// silence. One that may lie past the playlist's end counts only if the video has proved short.
func (n Notes) TakeLoss(isShort bool) error {
	loss := C.take_loss(n.c, C.bool(isShort))
	if loss == nil {
		return nil
	}
	defer C.free(unsafe.Pointer(loss))
	address, _, _ := strings.Cut(redact.URL(C.GoString(&loss.url[0])), "?")
	return fmt.Errorf("its part %q cannot be opened: %w", path.Base(address), explain(printable(&loss.cause), asError(loss.status)))
}

// Fetching makes a call that may read from a web server, and watches for answers that are cut.
func (n Notes) Fetching(call func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.notes_fetch(n.c)
	defer C.notes_fetch(nil)
	return call()
}

// TakeCut reports whether an answer has ended short of its length since the last call.
func (n Notes) TakeCut() (cut bool) {
	cut, n.c.cut = bool(n.c.cut), false
	return cut
}
