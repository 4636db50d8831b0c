// Command model prints, for each number of workers that it is given, the seconds that `jitonce warm --last` would
// spend compiling if each compile took what it did in the job. The first argument is the store.
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/jitonce/jitonce/internal/journal"
	"github.com/jitonce/jitonce/internal/recipe"
	"github.com/jitonce/jitonce/internal/store"
	"github.com/jitonce/jitonce/internal/store/backend"
	"github.com/jitonce/jitonce/internal/warm"
)

func main() {
	s := store.Open(os.Args[1], backend.Private)
	book, journals := must(recipe.Read(s)), must(journal.Open("", s))
	program := must(warm.Programs(must(warm.LastJob(journals, book)), journals, book))[0]
	for _, text := range os.Args[2:] {
		workers := must(strconv.Atoi(text))
		fmt.Println(warm.NewPlan(book, program.Keys, workers, map[string]bool{}).Model(workers))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
