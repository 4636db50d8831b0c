package warm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/jitonce/jitonce/internal/recipe"
)

func kernel(key string, seconds float64, needs ...string) recipe.Recipe {
	return recipe.Recipe{Key: key, Name: key, Body: key, Seconds: seconds, Needs: needs}
}

func modelled(recipes []recipe.Recipe, keys []string, workers int) float64 {
	return NewPlan(recipe.NewBook(recipes), keys, workers, map[string]bool{}).Model(workers)
}

func TestTheLongestChainStartsFirst(t *testing.T) {
	recipes := []recipe.Recipe{kernel("a", 3), kernel("b", 3), kernel("top", 3, "callee"), kernel("callee", 3)}
	if got := modelled(recipes, []string{"a", "b", "top"}, 2); got != 6 {
		t.Errorf("two workers take %v s", got)
	}
}

func TestOneLongKernelIsDividedAmongItsHelpers(t *testing.T) {
	for _, body := range []string{"top", ""} { // without one, it stands in the main script
		top := kernel("top", 1, "a", "b", "c", "tiny")
		top.Body = body
		recipes := []recipe.Recipe{top, kernel("a", 4), kernel("b", 4), kernel("c", 4), kernel("tiny", 0)}
		if got, want := modelled(recipes, []string{"top"}, 3), 4+float64(min(len(body), 1)); got != want {
			t.Errorf("with the body %q, three workers take %v s", body, got)
		}
	}
}

// The graphs have cycles, keys without a recipe, and recipes that stand under two keys.
func TestEveryRecipeIsPlannedOnceAndNoTaskWaitsForEver(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var recipes []recipe.Recipe
		var keys []string
		seconds := map[string]float64{}
		for number := range 30 {
			r := kernel(fmt.Sprint(number), 0)
			r.Body = fmt.Sprint(random.IntN(60))
			if seconds[r.Body] == 0 {
				seconds[r.Body] = math.Pow(random.Float64(), 4) * 3
			}
			for range random.IntN(4) {
				r.Needs = append(r.Needs, fmt.Sprint(random.IntN(35)))
			}
			r.Seconds = seconds[r.Body]
			recipes, keys = append(recipes, r), append(keys, r.Key)
		}
		var total float64
		for _, each := range seconds {
			total += each
		}
		if one, many := modelled(recipes, keys, 1), modelled(recipes, keys, 8); math.Abs(one-total) > 1e-6 || many > one+1e-6 || many < one/8 {
			t.Fatalf("seed %d: %v s of compiles take one worker %v s, and eight %v s", seed, total, one, many)
		}
	}
}
