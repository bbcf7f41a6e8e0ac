from console.edge.messages import Exchange


async def serve(exchange: Exchange) -> None:
    await exchange.reply(404)
