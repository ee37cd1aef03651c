package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// jobFlags are those of the commands that may run for long, with what they start.
type jobFlags struct {
	resume         bool
	serve, publish string
	serveHosts     []string

	server *http.Server
	broker *sink.Broker
}

func (f *jobFlags) add(flags *pflag.FlagSet, hasLines bool) {
	flags.BoolVar(&f.resume, "resume", false, "with -o DIR/: skip the inputs that are finished with the same settings")
	options.Parsed(flags, &f.serve, "serve", "[HOST]:PORT", listenAddress, "offer a live page, /metrics and /healthz on loopback, or that host; VIDINFER_SERVE_PASSWORD protects it")
	options.Parsed(flags, &f.serveHosts, "serve-host", "NAMES", options.Names, "further host names that --serve answers to, such as a proxy's")
	if hasLines {
		flags.StringVar(&f.publish, "publish", "", "also send each line to PREFIX/SOURCE at a broker's `URL`, mqtt://HOST/PREFIX")
	}
}

func listenAddress(text string) (string, error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, err := net.SplitHostPort(text)
	if _, portErr := net.LookupPort("tcp", port); err != nil || portErr != nil || port == "" {
		return "", errors.New("want a port, such as 8080, or a host and a port, such as 0.0.0.0:8080")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// start is follow for a long job, whose main output is given by itself and among the others.
func (f *inputFlags) start(ctx context.Context, inputs []source.Input, main string, outputs ...string) (*ledger, error) {
	publishing := sink.BrokerConfig{URL: f.job.publish}
	if f.job.resume && !sink.IsFolder(main) {
		return nil, wrongCall{errors.New("--resume needs an output for each input: give -o DIR/")}
	}
	if err := publishing.Validate(); err != nil && f.flags.Changed("publish") {
		return nil, wrongCall{fmt.Errorf("--publish: %w", err)}
	}
	// A folder may take several kinds of output.
	t, err := f.follow(ctx, inputs, slices.DeleteFunc(outputs, sink.IsFolder)...)
	if err != nil {
		return nil, err
	}
	if f.job.serve != "" {
		listener, err := net.Listen("tcp", f.job.serve)
		if err != nil {
			return nil, t.close(fmt.Errorf("--serve: %w", err))
		}
		f.Config.Monitor = vidinfer.NewMonitor()
		host, _, _ := net.SplitHostPort(f.job.serve) // it has been parsed
		f.Config.Monitor.AllowHosts(append(f.job.serveHosts, host)...)
		f.Config.Monitor.SetPassword(os.Getenv("VIDINFER_SERVE_PASSWORD"))
		f.job.server = &http.Server{Handler: f.Config.Monitor, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
		go func() { _ = f.job.server.Serve(listener) }() // it rides out what it can, and ends on Close
		t.tell("serving http://%s/", listener.Addr())
	}
	if f.job.publish != "" {
		publishing.OnChange = func(fault error, dropped int) {
			if fault != nil {
				t.tell("%v; retrying", fault)
			} else {
				t.tell("publishing again, with %d lines dropped so far", dropped)
			}
		}
		if f.job.broker, err = sink.OpenBroker(ctx, publishing); err != nil {
			return nil, t.close(err)
		}
	}
	return t, nil
}

// close ends what start began, for a job that ended with that error.
func (f *jobFlags) close(t *ledger, ended error) (err error) {
	if f.broker != nil {
		err = f.broker.Close()
	}
	if err != nil && ended != nil { // only one of them can be returned
		t.tell("%v", err)
	}
	if f.server != nil {
		err = cmp.Or(err, f.server.Close())
	}
	return err
}

// notSettings are the flags that say where or how fast results are made, and not what they are.
var notSettings = []string{
	"output", "index", "annotate", "report", "resume", "serve", "serve-host", "publish", "jobs", "batch", "timeout", "rtsp-transport", "insecure",
	"decode", "device", "engine", "engine-device",
}

// settingsOf holds the flags as they were typed, and the size and age of some files that the results depend on.
func settingsOf(command *cobra.Command, files ...string) sink.Settings {
	settings := sink.Settings{"command": command.Name()}
	command.Flags().Visit(func(flag *pflag.Flag) {
		// Some of infer's defaults are the model's, so there a flag counts whatever its value.
		if !slices.Contains(notSettings, flag.Name) && (flag.Value.String() != flag.DefValue || command.Name() == "infer") {
			settings["--"+flag.Name] = flag.Value.String()
		}
	})
	for _, path := range files {
		if info, err := os.Stat(path); err == nil {
			settings["file "+path] = fmt.Sprintf("%d bytes, modified %d", info.Size(), info.ModTime().UnixNano())
		}
	}
	return settings
}
