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

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/frontend/options"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// jobFlags are the flags of the commands that may run for a long time, and the services that those flags start.
type jobFlags struct {
	resume         bool
	serve, publish string
	serveHosts     []string

	server *http.Server
	broker *sink.Broker
	// follower is nil unless the job follows its lists.
	follower *follower
}

func (f *jobFlags) add(flags *pflag.FlagSet, canPublish bool) {
	flags.BoolVar(&f.resume, "resume", false,
		"with -o DIR/: skip the inputs that an earlier run finished with the same settings")
	options.Parsed(flags, &f.serve, "serve", "[HOST]:PORT", listenAddress,
		"serve a live page, /metrics and /healthz, on loopback by default; VIDINFER_SERVE_PASSWORD sets a password")
	options.Parsed(flags, &f.serveHosts, "serve-host", "NAMES", options.Names,
		"more host names that --serve answers to, such as a proxy's")
	if canPublish {
		flags.StringVar(&f.publish, "publish", "",
			"also publish each line by MQTT to `URL`, as in mqtt://HOST/PREFIX; the topic is PREFIX/SOURCE")
	}
}

func listenAddress(text string) (string, error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, err := net.SplitHostPort(text)
	_, portErr := net.LookupPort("tcp", port)
	if err != nil || portErr != nil || port == "" {
		return "", errors.New("want a port, such as 8080, or a host and a port, such as 0.0.0.0:8080")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// startJob is newReporter for a long job, and also starts the services of --serve and --publish. mainOutput is the
// value of -o, and outputs lists every output, including mainOutput.
func (f *inputFlags) startJob(
	ctx context.Context, inputs []source.Input, mainOutput string, outputs ...string,
) (*reporter, error) {
	if f.job.resume && !sink.IsFolder(mainOutput) {
		return nil, usageError{errors.New("--resume needs an output for each input: give -o DIR/")}
	}
	if f.flags.Changed("publish") {
		if err := (sink.BrokerConfig{URL: f.job.publish}).Validate(); err != nil {
			return nil, usageError{fmt.Errorf("--publish: %w", err)}
		}
	}
	// Several kinds of output may share a folder, so only files are checked for overwrites.
	r, err := f.newReporter(ctx, inputs, slices.DeleteFunc(outputs, sink.IsFolder)...)
	if err != nil {
		return nil, err
	}
	if f.job.serve != "" {
		if f.Config.Monitor, err = f.job.startServer(r); err != nil {
			return nil, r.close(fmt.Errorf("--serve: %w", err))
		}
	}
	if f.job.publish != "" {
		if err := f.job.openBroker(ctx, r); err != nil {
			return nil, r.close(err)
		}
	}
	if f.job.follower = f.newFollower(r); f.job.follower != nil {
		f.job.follower.start(ctx)
	}
	return r, nil
}

func (f *jobFlags) startServer(r *reporter) (*vidinfer.Monitor, error) {
	listener, err := net.Listen("tcp", f.serve)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(f.serve) // listenAddress has checked the address
	monitor := vidinfer.NewMonitor()
	monitor.AllowHosts(append(f.serveHosts, host)...)
	monitor.SetPassword(os.Getenv("VIDINFER_SERVE_PASSWORD"))
	f.server = &http.Server{Handler: pagesAsFlags(monitor), ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
	go func() { _ = f.server.Serve(listener) }() // Serve retries after temporary errors, and returns on Close
	r.printf("serving http://%s/", listener.Addr())
	return monitor, nil
}

func (f *jobFlags) openBroker(ctx context.Context, r *reporter) (err error) {
	onChange := func(fault error, dropped int) {
		if fault != nil {
			r.printf("%v; retrying", fault)
		} else {
			r.printf("publishing again, with %d lines dropped so far", dropped)
		}
	}
	f.broker, err = sink.OpenBroker(ctx, sink.BrokerConfig{URL: f.publish, OnChange: onChange})
	return err
}

// close stops the services of a job that ended with jobErr.
func (f *jobFlags) close(r *reporter, jobErr error) (err error) {
	if f.follower != nil {
		f.follower.stop()
	}
	if f.broker != nil {
		err = f.broker.Close()
	}
	if err != nil && jobErr != nil { // the command returns jobErr, which would hide this error
		r.printf("%v", err)
	}
	if f.server != nil {
		err = cmp.Or(err, f.server.Close())
	}
	return err
}
