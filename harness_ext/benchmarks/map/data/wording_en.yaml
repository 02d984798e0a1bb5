# Model-written. Every language has these keys, and its lists in this order.
# A second wording of the six questions that the survey's benchmark has. {scale} is filled in.
scale: 'Here 1 means "{low}" and 10 means "{high}".'
reworded:
  Q45: Suppose that authority came to be more respected in the years ahead. What would you think of that?
  Q46: Thinking of your life as a whole, how happy do you feel?
  Q57: Which is nearer your view of other people, that most can be trusted or that one must be very cautious with them?
  Q164: How much does God matter to you personally? {scale}
  Q182: To what extent can homosexuality be justified, in your view? {scale}
  Q184: To what extent can abortion be justified, in your view? {scale}
# Each of the rest has two wordings. Choices are in the order of their WVS codes.
petition:
  - Signing a petition is one way to take part in politics. Which is true of you?
  - Have you ever put your name to a petition and, if not, could you see yourself doing so?
petition_choices: [I have signed one, "I have not, but I might", I would never sign one]
pride:
  - How much pride do you take in your nationality?
  - Are you proud to belong to your country?
pride_choices: [Very proud, Fairly proud, Not very proud, Not proud at all]
aims:
  - A country cannot put every aim first. Which pair of aims matters most to you?
  - If your country could pursue only two of these goals, which two would you choose?
aim_names: [Keeping order in the country, More say for people in government decisions, Curbing price rises, Safeguarding free speech]
qualities:
  - 'Children can be taught these qualities at home: {all}. You may choose up to five as the most important. Is "{one}" among your choices?'
  - 'Think of the qualities, five at most, that matter most in bringing up a child, out of these: {all}. Would you pick "{one}"?'
quality_names: [politeness, independence, diligence, responsibility, imagination, tolerance and respect for others, thrift, determination and persistence, religious faith, unselfishness, obedience]
separator: ", "
yes_no: ["Yes", "No"]
