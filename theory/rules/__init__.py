"""Update rules as typed text: their words, their limit as D grows, and their random draws."""
