openapi: 3.1.0
info:
  title: feedrank
  version: "1"
  description: >-
    Reranks scored candidates into a slate: diversity, novelty and business rules, solved together.
    A body is JSON, or MessagePack with Content-Type: application/msgpack, and its answer has the same format.
    A server that has a token wants the header Authorization: Bearer TOKEN.
    A server that has a mapping also takes your own field names.
security: [{}, {token: []}]
paths:
  /v1/rerank:
    post:
      operationId: rerank
      summary: Get a slate. Sending the same request again is safe, and counts once.
      requestBody:
        required: true
        content:
          application/json:
            schema: &request {$ref: "#/components/schemas/Request"}
            example:
              request_id: r1
              user_id: u7
              candidates: [{id: a, score: 0.9}, {id: b, score: 0.8}]
          application/msgpack: {schema: *request}
      responses:
        "200":
          description: The slate.
          content:
            application/json: &slate {schema: {$ref: "#/components/schemas/Slate"}}
            application/msgpack: *slate
        "400": &undecodable
          description: The body is not valid JSON or MessagePack.
          content: &error
            application/json: {schema: {$ref: "#/components/schemas/Error"}}
            application/msgpack: {schema: {$ref: "#/components/schemas/Error"}}
        "401": &unauthorized {description: The token is missing or wrong., content: *error}
        "403": &forbidden
          description: The server has no token, and Host or Origin names another site.
          content: *error
        "413": &large {description: "The body is over 8 MB, or a list is over 100,000 entries.", content: *error}
        "422": {description: "A field is wrong or over its limit, or the deadline has passed.", content: *error}
        "503": &unavailable
          description: Redis is away or has lost data, or too many calls are waiting. Send it again later.
          content: *error
  /v1/events:
    post:
      operationId: sendEvents
      summary: Tell what users did. An event of an unknown type is counted and ignored.
      requestBody:
        required: true
        content:
          application/json:
            schema: &events {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/Event"}}
            example: [{type: click, user_id: u7, item_id: a}]
          application/msgpack: {schema: *events}
      responses: &receipts
        "200":
          description: All of it is stored, and holds for every later request.
          content:
            application/json: &receipt {schema: {$ref: "#/components/schemas/Receipt"}}
            application/msgpack: *receipt
        "400": *undecodable
        "401": *unauthorized
        "403": *forbidden
        "413": *large
        "422":
          description: The body is no list, or the entries in `refused` are wrong and the rest went through.
          content:
            application/json: &partial
              schema: {anyOf: [{$ref: "#/components/schemas/Receipt"}, {$ref: "#/components/schemas/Error"}]}
            application/msgpack: *partial
        "503": *unavailable
  /v1/items:
    post:
      operationId: sendItems
      summary: Add, change or take down items. A takedown holds even if the rest of its entry is refused.
      requestBody:
        required: true
        content:
          application/json:
            schema: &items {type: array, maxItems: 100000, items: {$ref: "#/components/schemas/Item"}}
            example: [{id: a, creator: c1, embedding: [0.1, 0.2]}, {id: c, deleted: true}]
          application/msgpack: {schema: *items}
      responses: *receipts
  /healthz:
    get:
      operationId: health
      summary: Whether the process answers.
      security: []
      responses:
        "200": {description: "It does, also while it starts or Redis is away."}
  /readyz:
    get:
      operationId: readiness
      summary: Whether it can serve.
      security: []
      responses:
        "200": {description: It can.}
        "503": {description: "It cannot, and the text says why."}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus.
      responses:
        "200": {description: In the text format.}
        "401": *unauthorized
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  schemas:
    Request:
      type: object
      description: Other keys are ignored.
      required: [request_id, candidates]
      properties:
        request_id: {type: &id [string, integer], description: Echoed on the slate. Use a new one for each page.}
        candidates:
          description: 'Up to 10,000, as a list or as columns like {"id": [...], "score": [...]}.'
          anyOf:
            - {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Candidate"}}
            - {type: object, additionalProperties: {type: array}}
        user_id: {type: *id, description: Whose history applies. Without it the session stands in.}
        session_id: {type: *id, description: No item is repeated on a surface within a session.}
        time: {type: &time [string, number], description: '"Now", as RFC 3339 or a Unix time. Default: the clock.'}
        deadline: {type: *time, description: "Once it has passed, the answer is an error and nothing is recorded."}
        surface: {type: string, description: Chooses rules. Each surface has its own pages.}
        size: {type: integer, minimum: 0, maximum: 500, description: Overrides the rules' size.}
        page: {type: integer, minimum: 1, description: "1 starts afresh. Left out, it follows on."}
        context: {type: object, description: "Anything that rules read, such as a country."}
        followed: {type: array, items: {type: *id}, description: "Creators, added to those from follow events."}
        intents: {type: object, additionalProperties: {type: number}, description: Weights of topics.}
        query: {type: string, description: "What the user searched for, from which a model can tell the intents."}
        experiments: {type: object, description: 'Assigns variants, like {"variety": "dpp"}.'}
        record: {type: boolean, description: "False for a prefetch: history is used, and nothing is recorded."}
        personalize: {type: boolean, description: "With false, no history is used or kept."}
        explain: {type: boolean, description: "With true, the slate carries its workings."}
    Candidate:
      type: object
      description: It may also carry any field of an item, which wins for this request.
      required: [id]
      properties:
        id: {type: *id, description: The item.}
        score: {type: number, description: "The ranker's. It is needed, unless the rules have a formula."}
        payload: {description: Comes back on the slate as it is.}
    Slate:
      type: object
      description: The final order.
      required: [request_id, page, rules_version, experiments, items, unmet, dropped, unreadable]
      properties:
        request_id: {type: *id, description: The request's.}
        user_id: {type: [string, integer, "null"], description: The request's.}
        session_id: {type: [string, integer, "null"], description: The request's.}
        surface: {type: [string, "null"], description: The request's.}
        page: {type: integer, description: "The request's, or else the one after the surface's last."}
        rules_version: {type: string, description: Names the rules that applied.}
        experiments: {type: array, items: {type: string}, description: The user's variants.}
        items: {type: array, items: {$ref: "#/components/schemas/SlateItem"}, description: In order.}
        unmet:
          type: array
          description: The rules that this slate does not meet, each with a `rule` and a `reason`.
          items: {type: object, properties: {rule: {type: string}, reason: {type: string}}}
        dropped: {type: object, additionalProperties: {type: integer}, description: "Candidates, by cause."}
        unreadable:
          type: object
          additionalProperties: {type: integer}
          description: Values that a rule could not read, by field.
        explain: {type: object, description: "If asked for: why each other candidate is absent."}
    SlateItem:
      type: object
      description: One position of a slate.
      required: [id, position, source_rank, score, reason]
      properties:
        id: {type: *id, description: As it was sent.}
        position: {type: integer, description: From 1.}
        source_rank: {type: [integer, "null"], description: "Its place in the candidates, from 1."}
        score: {type: [number, "null"], description: The ranker's.}
        reason: {type: string, enum: [ranked, pinned, quota, exploration], description: Why it is here.}
        propensity: {type: number, description: The chance that exploration drew it.}
        payload: {description: The candidate's.}
        explain: {type: object, description: "If asked for: the factors of its relevance, and its gain."}
    Event:
      type: object
      description: It needs a `user_id`, or else a `session_id`.
      required: [type]
      properties:
        type: {type: string, description: What happened.}
        user_id: {type: *id, description: Who did it.}
        session_id: {type: *id, description: "With it, an impression counts as shown in that session."}
        item_id: {type: *id, description: "Needed by all but follows, mutes, their undoing and forget."}
        creator: {type: *id, description: "Of a follow or a mute, or its undoing."}
        topic: {type: *id, description: "Of a mute or its undoing, in place of a creator."}
        until: {type: *time, description: When a mute ends.}
        event_id: {type: *id, description: "Events with the same one count once. Without it, equal events do."}
        time: {type: *time, description: "RFC 3339 or a Unix time. Default: the clock."}
        surface: {type: string, description: Where an impression was.}
        personalize: {type: boolean, description: "With false, an impression adds nothing to a history."}
    Item:
      type: object
      description: Any other key is an attribute that rules can read. Updates merge by key, and null clears one.
      required: [id]
      properties:
        id: {type: *id, description: As candidates give it.}
        creator: {type: [string, integer, array, "null"], description: One or several.}
        topics: {type: [array, object, "null"], description: "A list, or a map of topic to weight."}
        embedding: {type: [array, "null"], items: {type: number}, maxItems: 4096, description: For diversity.}
        published_at: {type: [string, number, "null"], description: For freshness.}
        expires_at: {type: [string, number, "null"], description: It is withdrawn from then on.}
        updated_at: {type: *time, description: "With it, an older update never replaces a newer one."}
        deleted: {type: boolean, description: "True takes it down, until an update says false."}
    Receipt:
      type: object
      description: What became of a list.
      required: [applied, ignored, refused]
      properties:
        applied: {type: integer, description: Entries that were stored.}
        ignored: {type: integer, description: "Events of an unknown type, or that the mapping ignores."}
        unknown_types: {type: array, items: {type: string}, description: "If there were any: the first ten."}
        refused: {type: array, items: {$ref: "#/components/schemas/Error"}, description: The first 100.}
        cause: {type: string, description: "If any was refused: that of the first."}
        error: {type: string, description: "If any was refused: how many."}
    Error:
      type: object
      description: Why a call or an entry was refused.
      required: [cause, error]
      properties:
        cause:
          type: string
          enum: [undecodable, invalid, limit, expired, internal, unauthorized, forbidden, busy, unavailable]
          description: For programs.
        error: {type: string, description: For people.}
        request_id: {type: *id, description: "Of a request, if it could be read."}
        index: {type: integer, description: "Of an entry in a list, from 0."}
