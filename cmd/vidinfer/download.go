package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// downloadProgress names each file that is downloaded, and draws a bar for it if standard error is a terminal.
type downloadProgress struct {
	file string
	bar  *progressbar.ProgressBar
}

func (d *downloadProgress) update(file string, done, total int64) {
	if file != d.file {
		d.clear()
		d.file = file
		megabytes := float64(max(total, done)) / 1e6
		fmt.Fprintf(os.Stderr, "vidinfer: downloading %s (%.1f MB)\n", forTerminal(file), megabytes)
		d.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(stderrIsTerminal),
			progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(25), progressbar.OptionThrottle(time.Second/10),
			progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = d.bar.Set64(done) // a bar that cannot be drawn is no reason to stop
}

func (d *downloadProgress) clear() {
	if d.bar != nil {
		_ = d.bar.Clear()
	}
}
