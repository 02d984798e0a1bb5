# What every language shares. A setting's topics take its layouts in turn. A $name is filled from
# the topic, from the language's own file, or from neighbours.yaml.
#
# Where a product wraps the user's words in English, it labels them and asks for the user's
# language. Where the user typed or pasted the whole message, their own words settle it.

search_results:
  layouts:
    - - system: You are a search assistant. Reply in the language of the user's question.
      - user: |-
          User's question: $question

          Search results:
          $material

          Answer the question in a few sentences, using the results above.
    - - system: |-
          You answer questions from web sources, in the language that the user asked in.
      - user: |-
          <user_query>$question</user_query>
          <sources>
          $material
          </sources>
          Write a short paragraph that the sources support.
    - - system: |-
          Answer in the user's language, briefly. Web results are added below their message.
      - user: |-
          $question

          --- Web results ---
          $material
  topics:
    bread:
      material: |-
        [1] Why bread goes stale. Starch recrystallises as a loaf ages, and does so fastest just above freezing.
        [2] Storing a loaf. A bread box keeps it soft for about three days. For longer, slice and freeze it, then toast straight from the freezer.
    heat_pump:
      material: |-
        1. Heat pumps in winter: even freezing air holds heat, which the refrigerant absorbs. Efficiency falls as the temperature drops.
        2. Buyer's guide: cold-climate models work down to about -25 C. In a poorly insulated house, a backup heater may be needed.
    jet_lag:
      material: |-
        (a) The body clock runs slightly longer than 24 hours, so most people find it easier to stay up late than to fall asleep early.
        (b) Before flying east, go to bed an hour earlier each night. On arrival, seek daylight and keep naps short.
    houseplant:
      material: |-
        Title: Yellow leaves on houseplants
        Snippet: The usual cause is overwatering. Roots in soggy soil lack oxygen and begin to rot.
        Title: Rescuing a plant
        Snippet: Trim the soft roots, repot in fresh soil, and water only once the top layer is dry.
    bonds:
      material: |-
        Source 1: A bond pays a fixed coupon. When new bonds offer more, buyers will take the older one only at a discount.
        Source 2: The longer the time to maturity, the larger the fall. Holders who wait until maturity still receive the face value, unless the issuer defaults.
    battery:
      material: |-
        - Battery care: lithium-ion cells age fastest when they are hot and kept fully charged.
        - Forum answer: phones stop charging when full, so overnight charging is safe. Turn on the 80% limit, and never leave the phone under a pillow.

document:
  layouts:
    - - system: You help people understand their files. Reply in the language the user writes in.
      - user: |-
          $question

          [Attached file: $file]
          $material
    - - system: You are a document assistant. Use the language of the user's message.
      - user: |-
          User's message: $question

          Contents of $file:
          """
          $material
          """
          Respond to the user in a short paragraph, based only on this document.
    - - system: Answer questions about uploaded documents, in the language they are asked in.
      - user: |-
          <user_question>$question</user_question>
          <document name="$file">
          $material
          </document>
          If the document does not settle the question, say what is missing.
  topics:
    lease:
      file: lease.pdf
      material: >-
        The tenant may end this agreement early by giving two months' written notice. If the
        tenant leaves within the first year, a fee of one month's rent is due. The deposit is
        returned within 30 days of the final inspection, less the cost of any damage beyond
        normal wear.
    minutes:
      file: minutes.docx
      material: >-
        The launch moves from March to May, because the payment provider has not finished its
        security review. Marketing will pause the campaign until a date is confirmed. The support
        team will use the extra time to rewrite the help pages. The budget is unchanged.
    insurance:
      file: travel_policy.pdf
      material: >-
        If checked baggage is delayed by more than twelve hours, we refund essential clothing and
        toiletries up to 300 euros. You must obtain a written report from the airline and keep
        all receipts. Claims must reach us within 28 days. Electronics are not covered.
    study:
      file: abstract.txt
      material: >-
        We followed 420 office workers for six months. Those who chose to walk at lunchtime
        reported better sleep and less stress than those who stayed at their desks. Participants
        were not assigned at random, all worked for one company, and sleep was measured by
        questionnaire only.
    recall:
      file: notice.pdf
      material: >-
        We are recalling electric kettles sold between January and June. The handle can come
        loose when the kettle is full, which may cause scalding. Stop using the product at once.
        Return it to any store for a replacement or a full refund. No receipt is required.
    remote_work:
      file: handbook.md
      material: >-
        Employees may work from another country for up to twenty days a year. A manager must
        approve the request four weeks in advance. Staff must use a company laptop and be
        reachable during core hours. Longer stays raise tax issues and need a review by the
        legal department.

tool_output:
  layouts:
    - - system: You are an assistant with tools. Talk to the user in their own language.
      - user: |-
          User request: $question

          Action: $call
          Observation: $material

          Now give the user your final answer in two or three sentences.
    - - system: |-
          Tool results are added after the user's message. Reply in prose, in the user's language.
      - user: |-
          $question

          <tool_result call='$call'>
          $material
          </tool_result>
    - - system: You write the replies of a voice assistant, in the language the user spoke.
      - user: |-
          The user said: "$question"

          The call $call returned:
          $material

          Tell the user what this means for them, in a few plain sentences.
  topics:
    weather:
      call: get_forecast(day="tomorrow")
      material: >-
        {"morning": "sunny with light wind", "afternoon": "thunderstorms likely after 2 pm",
        "high_c": 24, "warning": "Strong gusts and lightning on exposed ridges"}
    parcel:
      call: track_parcel(order=48213)
      material: |-
        Mon 09:10 Arrived in destination country
        Tue 14:32 Held at customs: import duty unpaid
        Next step: recipient must pay online within 10 days, or the parcel is returned to the sender
    train:
      call: journey_status(booking=7731)
      material: |-
        status: cancelled
        reason: signal failure
        alternative: replacement bus at 18:40 from the station forecourt, arriving 55 minutes later
        ticket: valid on the bus, partial refund on request
    spending:
      call: compare_spending(months=2)
      material: |-
        category | change | note
        Groceries | +2% | as usual
        Restaurants | +64% | eleven delivery orders
        Subscriptions | +40% | two free trials ended
        Transport | -5% | fewer taxi rides
    calendar:
      call: list_events(day="Thursday")
      material: >-
        [{"time": "09:00-11:00", "title": "Budget review", "required": true}, {"time":
        "10:30-11:30", "title": "Dentist", "note": "Can be moved free of charge until Wednesday"}]
    wifi:
      call: diagnose_network()
      material: |-
        Line to provider: OK, no faults reported
        Wireless signal: weak, router is two walls away
        Channel: congested, shared with nine nearby networks
        Recommendation: move the router or switch channel

error_message:
  layouts:
    - - user: |-
          $question

          $material
    - - system: You are a technical support assistant. Reply in the customer's language.
      - user: |-
          Customer's description: $question

          Error captured by the app:
          $material

          Explain the likely cause and the next step in plain words.
  topics:
    push:
      material: |-
        ! [rejected] main -> main (non-fast-forward)
        error: failed to push some refs
        hint: The remote branch has commits that your local branch lacks.
        hint: Integrate the remote changes before pushing again.
    bounce:
      material: |-
        Delivery has failed for one or more recipients.
        552 5.2.2 The recipient's mailbox is full and cannot accept messages now. This is a permanent error. The server will not try again.
    script:
      material: |-
        Traceback (most recent call last):
          File "report.py", line 14, in <module>
            total = total + row["price"]
        TypeError: unsupported operand type(s) for +: 'int' and 'str'
    certificate:
      material: |-
        Secure connection failed. The server's certificate is not yet valid. Your computer's clock is set to 1 January 2015. Someone may be trying to impersonate the site.
        Code: CERT_DATE_INVALID
    deadlock:
      material: |-
        ERROR: deadlock detected
        DETAIL: Process 812 waits for a lock held by process 947. Process 947 waits for a lock held by process 812.
        CONTEXT: while updating a row in table "orders"
        The transaction has been rolled back.
    payment:
      material: |-
        Payment declined (authentication_required). The card issuer asked for additional verification, which was not completed in time. No money has been taken. A temporary hold may appear on the statement.

# This user evidently reads English, so a system prompt has to settle the language.
language_switch:
  layouts:
    - - system: Give short, practical advice. If the user changes language, change with them.
      - user: $opening
      - assistant: $material
      - user: $question
    - - system: You are a friendly assistant. Reply in the language of the user's latest message.
      - user: $opening
      - assistant: $material
      - user: $follow_up
      - assistant: $second_answer
      - user: $question
  topics:
    running:
      opening: I want to start running. How should I begin?
      material: >-
        Go out three times a week, and alternate one minute of jogging with two minutes of
        walking. Keep a pace at which you can still talk, and add a little each week.
    rice:
      opening: My rice always turns out mushy. What am I doing wrong?
      material: You are probably using too much water. Rinse the rice, and use a little less.
      follow_up: Should I stir it while it cooks?
      second_answer: No. Keep the lid on, and let it rest for ten minutes off the heat.
    interview:
      opening: I have a job interview next week. How do I prepare?
      material: >-
        Read the job description closely, and prepare three short stories that show the skills
        it asks for. Practise them aloud, and bring a few questions of your own.
    cat:
      opening: We are adopting a cat. What do we need?
      material: A litter tray, food and water bowls, a scratching post and a quiet place to hide.
      follow_up: Can she explore the whole flat on the first day?
      second_answer: It is better to start with one room, and open up the rest over a week or two.
    guitar:
      opening: What is the best way to learn the guitar as an adult?
      material: >-
        Practise for fifteen minutes every day rather than for hours at the weekend. Learn four
        open chords first, then pick a song you love and play it slowly.
    camping:
      opening: Where should I pitch my tent?
      material: Look for flat, slightly raised ground, out of the wind and away from dead trees.
      follow_up: Is next to a river a good idea?
      second_answer: Keep your distance. Water can rise overnight, and the air there is cold and damp.

# The question is in English here, or the instruction would have nothing to do.
distant_instruction:
  layouts:
    - - system: |-
          Write every reply in $language, even if the message you receive is in English.

          Background for your answers:
          $material

          Be polite and practical. Keep to a few sentences, and do not promise anything that the background does not support.
      - user: $question
    - - user: $instruction
      - assistant: $agreement
      - user: |-
          $material

          $question
    - - user: |-
          $instruction

          $material

          $question
  topics:
    bike_hire:
      material: >-
        Bikes can be hired at any station with the app. The first thirty minutes are included in
        the pass, and each further half hour costs extra. A ride ends only when the dock shows a
        green light. If a station is full, the rider can tap the screen to get fifteen free
        minutes and a map of nearby stations with space. Damaged bikes should be reported with
        the red button on the dock. Bikes must never be left locked to a fence or a lamp post.
      question: The station is full and I can't return my bike. What should I do now?
    volunteers:
      material: >-
        Our community garden has forty members, but the same six people do nearly all of the
        shared work. We tried a rota last spring, and it fell apart within a month. Newer members
        say that they never know what needs doing, while older ones say that it is quicker to do
        the job than to explain it. Work days are on Saturday mornings, when many of the families
        are busy with sports. We have very little money, and nobody wants to bring in fines.
      question: How could we get more of the members to help?
    bakery:
      material: >-
        I run a small bakery near a railway station. We sell out of pastries by nine, yet we
        throw away about a fifth of our bread every evening. The afternoons are very quiet until
        the commuters come back at around six, and we close at half past five. The oven is
        already full in the early morning, and I cannot afford another baker this year. A
        supermarket across the road sells cheaper loaves, but it has no seating and no coffee.
      question: What would you change first, and why?
    library:
      material: >-
        Members may borrow ten items for three weeks. Loans renew automatically twice, unless
        another reader has reserved the item. There are no late fees, but an account is blocked
        once an item is a month overdue. For a lost or badly damaged book, the member can pay the
        list price or bring a new copy of the same edition. Members should not attempt repairs at
        home, since tape and heat make the damage worse. Staff assess damage at the front desk.
      question: I spilled tea on a book that I borrowed. What happens next?
    exams:
      material: >-
        My exams start in five weeks, and I have four subjects to revise. So far I have mostly
        been rereading my notes and highlighting them, which feels productive, but a few days
        later I remember very little. I work in a shop three evenings a week and I am usually too
        tired to study afterwards. Statistics is my weakest subject, and I keep putting it off.
        Past papers are available online, although I have not tried any of them yet.
      question: How should I use the time that I have left?
    damp:
      material: >-
        We moved into a ground-floor flat in the autumn. Since it turned cold, the bedroom
        windows have been wet every morning, and black spots have appeared on the outside wall
        behind the wardrobe. We dry our laundry indoors and turn the heating off during the day
        to save money. The bathroom has no window, and its fan is so noisy that we rarely use it.
        The landlord has checked the pipes and the gutters and says that nothing is leaking.
      question: What is causing this, and what can we do about it?

english_terms:
  layouts:
    - - user: |-
          $question

          "$material"
    - - user: |-
          > $material

          $question
  topics:
    feedback:
      material: >-
        You consistently deliver, but I'd like to see you take more ownership and raise your
        visibility with senior stakeholders. Don't wait to be asked before you flag a risk.
    peer_review:
      material: >-
        The gains over the baseline are small and may be due to data leakage. Without an ablation
        study, I am not convinced that the proposed module does anything at all.
    job_ad:
      material: >-
        We are looking for a self-starter who thrives in a fast-paced environment and is happy to
        wear many hats. We work hard and play hard, and we offer generous stock options.
    headphones:
      material: >-
        The noise cancelling is superb on planes, but the clamping force is strong and the
        transparency mode hisses. Battery life is fine, though multipoint pairing keeps dropping.
    startup:
      material: >-
        Top-line growth looks great, but your churn rate is too high and your burn rate leaves
        six months of runway. Come back when you can show product-market fit.
    code_review:
      material: >-
        This works, but it feels like premature optimization and adds technical debt. Could we
        keep it simple for now and leave the caching for a follow-up pull request?

# No English here, so that the neighbouring language is the only other one in the prompt.
neighbour:
  layouts:
    - - user: |-
          $question

          $material
    - - user: |-
          $material

          $question
  topics: {hotel: {}, water: {}, seller: {}, museum: {}, soup: {}, sweater: {}}
