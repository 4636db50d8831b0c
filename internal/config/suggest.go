package config

import "strings"

// Suggest returns "did you mean X?" for the candidate nearest to a mistyped word, or else lists them all.
func Suggest(word string, candidates []string) string {
	best, least := "", 4
	word = strings.ToLower(word)
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		distance := editDistance(word, lower)
		if strings.HasPrefix(word, lower) {
			distance = min(distance, 2)
		}
		if distance < least && distance < len(candidate)-1 {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return "the valid ones are " + strings.Join(candidates, ", ")
	}
	return "did you mean " + best + "?"
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
