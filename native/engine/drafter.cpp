#include "engine/drafter.h"

#include <algorithm>

namespace dochop {
namespace {

constexpr double kLeastChance = 0.1;
constexpr int64_t kSearchWindow = 256;  // tokens either side of the text's own length, so that a search stays cheap
constexpr int kStartBonus = 4;          // two texts that match from their starts also share a prompt

}  // namespace

Draft Drafter::propose(Tokens text, const std::vector<const Tokens*>& sources, int64_t longest) const {
  Draft draft;
  for (double chance = 1; std::ssize(draft) < longest && chance >= kLeastChance;) {
    Guess best{};
    const int64_t length = std::ssize(text);
    for (const Tokens* source : sources) {
      // Backwards, so that the latest of equal matches wins.
      for (int64_t i = std::min(std::ssize(*source) - 1, length + kSearchWindow);
           i >= std::max<int64_t>(0, length - kSearchWindow); --i) {
        int match = 0;
        while (match < std::min<int64_t>({i, length, kLongestMatch}) &&
               (*source)[i - 1 - match] == text[length - 1 - match])
          ++match;
        if (match == i && match == length) match = std::min(match + kStartBonus, kLongestMatch);
        if (match > best.match) best = {(*source)[i], match, 0};
      }
    }
    if (best.match == 0) break;
    // Before there is a record, longer matches are trusted more.
    const double prior = best.match / (best.match + 3.);
    best.chance = chance *= (records_[best.match].right + 2 * prior) / (records_[best.match].tried + 2);
    draft.push_back(best);
    text.push_back(best.token);
  }
  return draft;
}

void Drafter::learn(const Guess& guess, bool right) {
  records_[guess.match].right += right;
  records_[guess.match].tried += 1;
}

std::vector<size_t> worthwhile_lengths(const std::vector<Draft>& drafts, int64_t rows, double balance,
                                       int64_t most_guesses) {
  std::vector<std::pair<double, size_t>> guesses;
  for (size_t i = 0; i < drafts.size(); ++i) {
    for (const Guess& guess : drafts[i]) guesses.emplace_back(guess.chance, i);
  }
  std::ranges::sort(guesses, std::greater());
  guesses.resize(std::clamp<int64_t>(most_guesses, 0, std::ssize(guesses)));

  std::vector<size_t> lengths(drafts.size());
  double tokens = rows;
  for (const auto& [chance, draft] : guesses) {
    if ((tokens + chance) / std::hypot(balance, rows + 1) <= tokens / std::hypot(balance, rows)) break;
    tokens += chance, ++rows, ++lengths[draft];
  }
  return lengths;
}

}  // namespace dochop
