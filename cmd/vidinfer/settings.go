package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/stages/sink"
)

// notSettings are the flags that say where or how fast results are made. They do not change the results, so --resume
// ignores them.
var notSettings = []string{
	"output", "index", "annotate", "report", "resume", "serve", "serve-host", "publish",
	"jobs", "batch", "timeout", "rtsp-transport", "insecure", "decode", "device", "engine", "engine-device",
}

// settingsOf returns what --resume stores and compares: the text of each flag that was given, and the size and time of
// each file that the results depend on.
func settingsOf(command *cobra.Command, files ...string) sink.Settings {
	settings := sink.Settings{"command": command.Name()}
	// Some of infer's defaults come from the model, so a flag of infer counts even if it has the usual default.
	countsDefaults := command.Name() == "infer"
	command.Flags().Visit(func(flag *pflag.Flag) {
		if slices.Contains(notSettings, flag.Name) {
			return
		}
		if text := flag.Value.String(); text != flag.DefValue || countsDefaults {
			settings["--"+flag.Name] = text
		}
	})
	for _, path := range files {
		if info, err := os.Stat(path); err == nil {
			settings["file "+path] = fmt.Sprintf("%d bytes, modified %d", info.Size(), info.ModTime().UnixNano())
		}
	}
	return settings
}
