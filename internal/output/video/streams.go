package video

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/source"
)

// maxEnding bounds the streams whose inputs have ended, and that are still playing out their last packets.
const maxEnding = 16

func parseAddress(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	switch {
	case err != nil || redact.IsMisread(text):
		return nil, fmt.Errorf("output %s is not a valid URL: in a password, write / as %%2F, ? as %%3F and # as %%23",
			redact.URL(text))
	case address.Scheme != "rtsp" || address.Hostname() == "" || address.Path == "":
		return nil, fmt.Errorf("output %s: want rtsp://HOST[:PORT]/PATH", redact.URL(text))
	}
	return address, nil
}

// placeOf is the same for addresses that name one path of one server.
func placeOf(address *url.URL) string {
	return strings.ToLower(address.Hostname()) + ":" + cmp.Or(address.Port(), "554") + address.Path
}

// withName returns the address of an input's own path, under a base. Servers take few characters in a path.
func withName(base *url.URL, name string) *url.URL {
	address := *base
	address.Path = strings.TrimSuffix(base.Path, "/") + "/" + unsafeInURL.ReplaceAllString(name, "_")
	address.RawPath = ""
	return &address
}

// addressesOf gives each input a different address. One input gets the base itself, unless that ends in a slash.
func addressesOf(base *url.URL, inputs []source.Input) (addresses []*url.URL) {
	if len(inputs) == 1 && !strings.HasSuffix(base.Path, "/") {
		return []*url.URL{base}
	}
	taken := map[string]bool{}
	for _, name := range perinput.Names(inputs) {
		address := freeAddress(base, name, func(address *url.URL) bool { return taken[address.Path] })
		taken[address.Path] = true
		addresses = append(addresses, address)
	}
	return addresses
}

func freeAddress(base *url.URL, name string, isTaken func(*url.URL) bool) *url.URL {
	address := withName(base, name)
	for count := 2; isTaken(address); count++ {
		address = withName(base, fmt.Sprint(name, "_", count))
	}
	return address
}

// checkAddress fails if the inputs cannot be published under an address.
func checkAddress(text string, inputs []source.Input, config source.Config) error {
	base, err := parseAddress(text)
	if err != nil {
		return err
	}
	read := map[string]bool{}
	for _, in := range inputs {
		if address, err := parseAddress(in.Path); err == nil {
			read[placeOf(address)] = true
		}
	}
	for _, address := range addressesOf(base, inputs) {
		if read[placeOf(address)] {
			return fmt.Errorf("the output %s would overwrite an input", redact.URL(address.String()))
		}
	}
	isFile := func(in source.Input) bool { return in.OwnFrames == nil && !config.MayBeLive(in) }
	if slices.ContainsFunc(inputs, isFile) && slices.ContainsFunc(inputs, config.MayBeLive) {
		return option.Errorf(option.Live,
			"files are published in real time, which would hold up the live inputs: give %s, or run two jobs", option.Live)
	}
	return nil
}

// streams are the videos that a job publishes to an RTSP server.
type streams struct {
	group *atomicfile.Group
	base  *url.URL
	// addresses has the address of each of the group's inputs.
	addresses []*url.URL
	// open holds the videos by input, and ending holds the publishers that are playing out.
	open   map[int]*publisher
	ending []*publisher
	// failure is the first error of a publisher that was playing out.
	failure error
}

func newStreams(group *atomicfile.Group, text string) (*streams, error) {
	base, err := parseAddress(text)
	if err != nil {
		return nil, err
	}
	return &streams{group: group, base: base, addresses: addressesOf(base, group.Inputs), open: map[int]*publisher{}}, nil
}

func (s *streams) use(stamp interop.Stamp, write func(*File) error) error {
	p := s.open[stamp.Input]
	if p == nil {
		address := s.addressOf(stamp)
		p = newPublisher(s.group, address)
		s.open[stamp.Input] = p
		if address != s.base {
			s.group.Note("the video of %s goes to %s", stamp.Source, p.name)
		}
	}
	defer p.giveNotes()
	return write(p.video)
}

// addressOf returns the address for a frame's input. An input that a roster has added is known only by its Source. If
// it takes the place of one of the group's inputs, it gets that input's address.
func (s *streams) addressOf(stamp interop.Stamp) *url.URL {
	if stamp.Input >= 0 && stamp.Input < len(s.addresses) {
		return s.addresses[stamp.Input]
	}
	isOpen := func(address *url.URL) bool {
		for _, p := range s.open {
			if p.address.Path == address.Path {
				return true
			}
		}
		return false
	}
	same := slices.IndexFunc(s.group.Inputs, func(in source.Input) bool { return in.Source() == stamp.Source })
	if same >= 0 && !isOpen(s.addresses[same]) {
		return s.addresses[same]
	}
	in := source.Input{Path: stamp.Source}
	if !in.IsURL() && !atomicfile.Exists(stamp.Source) {
		in.Name = stamp.Source
	}
	return freeAddress(s.base, perinput.Names([]source.Input{in})[0], func(address *url.URL) bool {
		return isOpen(address) || slices.ContainsFunc(s.addresses, func(a *url.URL) bool { return a.Path == address.Path })
	})
}

// endInput lets an input's stream play out in the background, so that the other streams do not run dry meanwhile.
func (s *streams) endInput(input int, ending atomicfile.Ending) error {
	p := s.open[input]
	if p == nil {
		return nil
	}
	delete(s.open, input)
	err := p.video.Close(ending)
	if err != nil {
		p.stop(nil)
		return err
	}
	s.ending = append(s.ending, p)
	s.awaitEnding(maxEnding)
	return nil
}

// awaitEnding waits until at most so many streams are playing out.
func (s *streams) awaitEnding(most int) {
	for len(s.ending) > most {
		err := s.ending[0].wait()
		s.failure = cmp.Or(s.failure, err)
		s.ending = s.ending[1:]
	}
}

func (s *streams) close(ending atomicfile.Ending) (err error) {
	for input := range s.open {
		err = cmp.Or(err, s.endInput(input, ending))
	}
	if ending == atomicfile.Discard {
		for _, p := range s.ending {
			p.stop(nil)
		}
	}
	s.awaitEnding(0)
	return cmp.Or(err, s.failure)
}
