// Command cameras watches live inputs for motion, and takes them on and off while it runs. Type "add NAME URL" or
// "remove NAME", and look at http://127.0.0.1:8080/.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
)

func main() {
	config := vidinfer.Config{Roster: new(vidinfer.Roster), Monitor: vidinfer.NewMonitor(), OnChange: func(c vidinfer.Change) {
		if c.Fault != nil {
			log.Printf("%s: %v", c.Source, c.Fault)
		}
	}}
	go func() { log.Fatal(http.ListenAndServe("127.0.0.1:8080", config.Monitor)) }()
	go obey(config.Roster)

	moving := map[string]bool{}
	for batch, err := range vidinfer.Motion(context.Background(), nil, motion.Config{}, config) {
		if err != nil {
			log.Print(err)
			continue
		}
		for _, pair := range batch.Pairs {
			if name, now := pair.Current.Source, len(pair.Scene.Regions) > 0; now != moving[name] {
				moving[name] = now
				fmt.Printf("%s %s moving: %t\n", pair.Current.Received.Format("15:04:05"), name, now)
			}
		}
	}
}

func obey(roster *vidinfer.Roster) {
	defer roster.Close()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch words := strings.Fields(lines.Text()); {
		case len(words) == 3 && words[0] == "add":
			roster.Add(source.Input{Name: words[1], Path: words[2]})
		case len(words) == 2 && words[0] == "remove":
			roster.Remove(words[1])
		default:
			log.Print(`want "add NAME URL" or "remove NAME"`)
		}
	}
}
