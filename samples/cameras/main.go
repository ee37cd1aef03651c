// Command cameras watches live inputs for motion, and adds and removes inputs while it runs. Type "add NAME URL" or
// "remove NAME", and see the monitor at http://127.0.0.1:8080/.
//
//	go run ./samples/cameras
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
	config := vidinfer.Config{Roster: new(vidinfer.Roster), Monitor: vidinfer.NewMonitor(), OnChange: logFault}
	go func() { log.Fatal(http.ListenAndServe("127.0.0.1:8080", config.Monitor)) }()
	go readCommands(config.Roster)

	wasMoving := map[string]bool{} // by the name of the input
	for batch, err := range vidinfer.Motion(context.Background(), nil, motion.Config{}, config) {
		if err != nil {
			log.Print(err)
			continue
		}
		for _, pair := range batch.Pairs {
			name := pair.Current.Source
			moving := len(pair.Scene.Regions) > 0
			if moving != wasMoving[name] {
				wasMoving[name] = moving
				fmt.Printf("%s %s moving: %t\n", pair.Current.Received.Format("15:04:05"), name, moving)
			}
		}
	}
}

func logFault(change vidinfer.Change) {
	if change.Fault != nil {
		log.Printf("%s: %v", change.Source, change.Fault)
	}
}

// readCommands adds and removes inputs as the user types. It closes the roster when standard input ends.
func readCommands(roster *vidinfer.Roster) {
	defer roster.Close()
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		words := strings.Fields(lines.Text())
		switch {
		case len(words) == 3 && words[0] == "add":
			roster.Add(source.Input{Name: words[1], Path: words[2]})
		case len(words) == 2 && words[0] == "remove":
			roster.Remove(words[1])
		default:
			log.Print(`want "add NAME URL" or "remove NAME"`)
		}
	}
}
